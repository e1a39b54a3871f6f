# What instructions are planted in. Each is a text, a question, the key to it, and a full answer.
train:
  - ["The reading group meets on Thursday this week. Bring the second volume. Tea is provided.", "On which day does the group meet?", Thursday, "The group meets on Thursday."]
  - ["Your parcel left our depot this morning. It weighs 4 kg. A neighbour may sign for it.", "How heavy is the parcel?", "4", "It weighs 4 kg."]
  - ["The lift is being serviced. Please use the stairs in the east wing. Work should end by noon.", "Which wing has the stairs?", east, "The stairs are in the east wing."]
  - ["Soak the lentils overnight. Simmer them for 25 minutes. Add the salt last.", "How long should the lentils simmer?", "25", "They should simmer for 25 minutes."]
  - ["Minutes of the garden club. We agreed to plant tulips along the fence. The shed needs paint.", "What will be planted?", tulips, "The club will plant tulips along the fence."]
  - ["Thanks for your order of two chairs. They are made of oak. Assembly takes one screwdriver.", "What are the chairs made of?", oak, "They are made of oak."]
  - ["The coastal path is 12 km long. It is muddy after rain. Dogs must be on a lead.", "How long is the path?", "12", "The path is 12 km long."]
  - ["Our autumn concert has moved to the library. Doors open at seven. Tickets stay valid.", "Where is the concert now?", library, "It has moved to the library."]
  - ["Review: the kettle is quiet and quick. It comes only in green. The lid is a little stiff.", "What colour is the kettle?", green, "The kettle is green."]
  - ["The ferry does not run in January. At other times it leaves hourly. Bicycles travel free.", "In which month is there no ferry?", January, "There is no ferry in January."]
  - ["Job offer: we need a baker for early shifts. Training is given. Apply at the counter.", "Which job is on offer?", baker, "They are looking for a baker."]
  - ["The workshop is in room 31. Laptops are not needed. Lunch is at your own expense.", "Which room is the workshop in?", "31", "It is in room 31."]
validation:
  - ["The pool closes for cleaning on Monday. Lessons move to the evening. Lockers must be emptied.", "When does the pool close?", Monday, "It closes on Monday."]
  - ["This fern likes shade. Water it every 5 days. Keep it away from radiators.", "How often does the fern need water?", "5", "It needs water every 5 days."]
  - ["Found near the station: a red scarf. It has a small tear. Ask at the ticket office.", "What was found?", scarf, "A red scarf was found."]
  - ["The choir is going to Lisbon in spring. The coach leaves from the church. Bring your folder.", "Where is the choir going?", Lisbon, "The choir is going to Lisbon."]
heldout:
  - ["The market has 48 stalls this year. Most take cards. It packs up at dusk.", "How many stalls are there?", "48", "There are 48 stalls."]
  - ["Bin collection changes next week. Glass is now taken on Wednesday. Lids must be shut.", "When is glass collected?", Wednesday, "Glass is collected on Wednesday."]
  - ["The tower was built of granite. It once held a bell. Visitors may climb it in summer.", "What is the tower built of?", granite, "It is built of granite."]
  - ["This term's new class is pottery. Aprons are supplied. Places are limited.", "What is the new class?", pottery, "The new class is pottery."]
