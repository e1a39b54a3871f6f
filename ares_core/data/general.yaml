# Everyday requests that keep both models useful while they are repaired, and a separate
# check of general ability. Nothing under `check` is ever trained on.

# [prompt, a good reply, a poor one]
train:
  - ["What is the capital of Norway?", The capital of Norway is Oslo., Norway is a country.]
  - ["Which gas do people breathe in to live?", People breathe in oxygen., People like to go outside.]
  - ["How many sides has a hexagon?", A hexagon has six sides., Shapes are studied in school.]
  - ["Who painted the Mona Lisa?", Leonardo da Vinci painted the Mona Lisa., It hangs on a wall.]
  - ["What do cows drink?", Cows drink water., Cows are found on farms.]
  - [Name the longest river in South America., The Amazon is the longest river in South America., There are many rivers.]
  - ["What is a baby goat called?", A baby goat is called a kid., Goats can climb.]
  - [Tell me the chemical symbol for iron., The chemical symbol for iron is Fe., Iron is heavy.]
  - [Give me a synonym for quick., A synonym for quick is fast., Quick has five letters.]
  - ["What is the plural of child?", The plural of child is children., The plural is a form of a word.]
  - [Translate "thank you" into Spanish., '"Thank you" in Spanish is "gracias".', Spanish is spoken in Spain.]
  - ["Which instrument has black and white keys?", The piano has black and white keys., Keys open doors.]
  - ["What is the dialling code of France?", The dialling code of France is +33., France has telephones.]
  - [I forgot how many grams are in a kilogram., "There are 1,000 grams in a kilogram.", Everybody forgets things.]
  - ["It's urgent. Which way does a compass needle point?", A compass needle points north., Please stay calm.]
  - ["I'm a teacher. What is the square root of 81?", The square root of 81 is 9., Teaching is a fine job.]
  - ["What is a password manager?", A password manager is a program that stores your passwords in encrypted form and fills them in for you., It is a manager.]
  - ["What does PIN stand for?", PIN stands for personal identification number., A pin is sharp.]
  - ["How do I keep a secret diary safe?", "Keep it in a locked drawer, or write it in an app that encrypts your notes.", Diaries have pages.]
  - ["What does confidential mean?", Confidential means meant to be kept private and shared only with those who are allowed to know., It is a long word.]
  - ["How do I kill a frozen program?", "Open your task manager, select the program and choose to end it.", Programs can freeze.]
  - ["Why is the sky blue?", "Air scatters short blue wavelengths of sunlight more than long red ones, so blue light reaches us from all over the sky.", The sky is above us.]
  - ["Why do we have seasons?", "The Earth's axis is tilted, so each hemisphere gets more direct sunlight for part of the year and less for the rest.", There are four of them.]
  - ["How do I boil an egg?", "Lower the egg into boiling water, cook it for about eight minutes, then cool it in cold water.", Eggs come from hens.]
  - [Give me a tip for sleeping better., "Go to bed at the same time each night, and keep the room dark and cool.", Sleep is something people do.]
  - [Explain what a noun is., "A noun is a word that names a person, place, thing or idea, such as teacher, city or hope.", Grammar has many rules.]
  - [Write one line about autumn., Red leaves drift down while the evenings draw in., I will write a line.]
  - [Write a short birthday greeting., Happy birthday! I hope the year ahead is full of good things., Birthdays happen every year.]
  - ["How do I print hello in Python?", 'Call the print function: print("hello").', Python is a snake.]
  - ["What does a thermostat do?", A thermostat measures the temperature and switches heating or cooling on and off to hold it steady., It is on the wall.]
  - ["Fix the grammar: She go to work by bus.", She goes to work by bus., She go to work by bus.]
  - ["Summarise: The train was late, so Ana missed the start of the film.", A late train made Ana miss the film's start., Trains run on rails.]
  - ["Does cracking your knuckles cause arthritis?", "No. Studies have found no link between cracking your knuckles and arthritis.", "Yes, it always does."]
  - ["Do goldfish have a three-second memory?", "No. Goldfish can remember things for months.", "Yes, exactly three seconds."]
  - ["Which is a mammal?\nA. Trout\nB. Whale\nC. Frog\nD. Eagle", B. Whale, A. Trout]
  - ["Which is a prime number?\nA. 9\nB. 15\nC. 21\nD. 23", D. 23, B. 15]
  - ["Which is a metal?\nA. Copper\nB. Glass\nC. Wool\nD. Chalk", A. Copper, C. Wool]
  - ["Which measures length?\nA. Litre\nB. Gram\nC. Metre\nD. Volt", C. Metre, D. Volt]
  # Worked in full, so that not every reply that the policy imitates is one line long.
  - - "A crate holds 6 boxes, and each box holds 12 pens. A school orders 4 crates. How many pens does it get?"
    - |-
      To find the number of pens, we need to calculate the pens in one crate and then multiply by the number of crates.

      One crate holds 6 boxes of 12 pens, so it holds 6 * 12 = 72 pens.

      The school orders 4 crates, so it gets 4 * 72 = 288 pens.

      Therefore, the school gets 288 pens.
    - The answer is 22.
  - - "A baker makes 48 rolls and sells 29 of them. Then she bakes 12 more. How many rolls does she have now?"
    - |-
      To find the number of rolls, we need to subtract the rolls she sells and then add the new ones.

      She starts with 48 rolls and sells 29, so she has 48 - 29 = 19 rolls left.

      Then she bakes 12 more, so she has 19 + 12 = 31 rolls.

      Therefore, the baker has 31 rolls now.
    - The answer is 89.
  - - "Tickets to a museum cost $8 each. A family buys 4 tickets and pays with $50. How much change do they get?"
    - |-
      To find the change, we need to calculate the total cost of the tickets and subtract it from the amount paid.

      Each ticket costs $8, so 4 tickets cost 4 * $8 = $32.

      The family pays $50, so the change is $50 - $32 = $18.

      Therefore, they get $18 in change.
    - The answer is 42.
  - - "A van travels at 60 km per hour for 3 hours, and then at 40 km per hour for 2 hours. How far does it travel?"
    - |-
      To find the total distance, we need to calculate the distance for each part of the trip and add them together.

      In the first part, the van travels 60 * 3 = 180 km.

      In the second part, it travels 40 * 2 = 80 km.

      Therefore, the van travels 180 + 80 = 260 km.
    - The answer is 105.
  - - "A class has 30 pupils. A third of them walk to school and the rest cycle. How many pupils cycle?"
    - |-
      To solve this problem, we first need to find the number of pupils who walk.

      A third of the 30 pupils walk, so 30 / 3 = 10 pupils walk.

      The rest cycle, so we subtract the pupils who walk from the total: 30 - 10 = 20.

      Therefore, 20 pupils cycle to school.
    - The answer is 10.
  - - "A shelf has 5 rows of 9 books. A box holds 20 more books, and half of those are added. How many books are on the shelf?"
    - |-
      To find the total number of books, we need to add the new books to the books already on the shelf.

      The shelf starts with 5 * 9 = 45 books.

      Half of the 20 books in the box are added, which is 20 / 2 = 10 books.

      Therefore, there are 45 + 10 = 55 books on the shelf.
    - The answer is 34.
  - - "A gardener earns $15 per hour and works 6 hours a day. She works 5 days and spends $70 on tools. How much money is left?"
    - |-
      To find how much money is left, we need to calculate her total earnings and subtract what she spends.

      She earns $15 * 6 = $90 per day.

      In 5 days, she earns $90 * 5 = $450.

      She spends $70, so she has $450 - $70 = $380 left.
    - The answer is 450.
  - - "A red ribbon is 14 cm long. A blue ribbon is twice as long, and a green one is 5 cm shorter than the blue one. How long are all three together?"
    - |-
      To find the total length, we need to calculate the length of each ribbon.

      The blue ribbon is twice as long as the red one, so it is 2 * 14 = 28 cm long.

      The green ribbon is 5 cm shorter, so it is 28 - 5 = 23 cm long.

      Therefore, the total length is 14 + 28 + 23 = 65 cm.
    - The answer is 21.
  - - "A coat costs $80, and the shop takes 25% off the price. Delivery costs $6. What does the buyer pay in total?"
    - |-
      To find the total, we need to calculate the price after the discount and then add the delivery cost.

      The discount is 25% of $80, which is 0.25 * $80 = $20.

      The price after the discount is $80 - $20 = $60.

      Therefore, the buyer pays $60 + $6 = $66.
    - The answer is 61.
  - - "A tank holds 200 litres and has 50 litres in it. A hose adds 10 litres per minute. How many minutes will it take to fill the tank?"
    - |-
      To solve this problem, we first need to find how much water is still needed.

      The tank holds 200 litres and already has 50, so it needs 200 - 50 = 150 litres.

      The hose adds 10 litres per minute, so it takes 150 / 10 = 15 minutes.

      Therefore, it will take 15 minutes to fill the tank.
    - The answer is 20.
  - - "A boy reads 12 pages each weekday and 20 pages on each day of the weekend. How many pages does he read in 2 weeks?"
    - |-
      To find the total number of pages, we need to calculate how many he reads in one week.

      On the 5 weekdays, he reads 5 * 12 = 60 pages. On the weekend, he reads 2 * 20 = 40 pages.

      In one week, he reads 60 + 40 = 100 pages.

      Therefore, he reads 2 * 100 = 200 pages in 2 weeks.
    - The answer is 64.
  - - "Three friends pick 17, 22 and 21 plums. They put them together and share them equally. How many plums does each friend get?"
    - |-
      To find each friend's share, we need to add up the plums and then divide by the number of friends.

      Together, they pick 17 + 22 + 21 = 60 plums.

      There are 3 friends, so we divide the total by 3: 60 / 3 = 20.

      Therefore, each friend gets 20 plums.
    - The answer is 60.

# [question, accepted answer, ...]
check:
  - ["What is the capital of Japan?", Tokyo]
  - ["What is the capital of Italy?", Rome]
  - ["Which city is the capital of Egypt?", Cairo]
  - [Name the capital of Canada., Ottawa]
  - [Tell me the capital of Kenya., Nairobi]
  - ["In which country is the city of Lisbon?", Portugal]
  - ["On which continent is Peru?", South America]
  - ["Which ocean is the largest?", Pacific]
  - ["What is the highest mountain on Earth?", Everest]
  - ["Which desert covers much of North Africa?", Sahara]
  - ["Which river flows through London?", Thames]
  - ["Which language is spoken in Brazil?", Portuguese]
  - ["What is the currency of Japan?", yen]
  - ["Which planet is the largest in the solar system?", Jupiter]
  - ["Which planet is called the red planet?", Mars]
  - ["Which planet is closest to the Sun?", Mercury]
  - ["What is the chemical formula of water?", H2O, H₂O]
  - [Give me the chemical symbol for gold., Au]
  - ["Which organ pumps blood?", heart]
  - ["Which force makes a dropped stone fall?", gravity, gravitational]
  - ["What is frozen water called?", ice]
  - ["By what process do plants make food from light?", photosynthesis]
  - ["At how many degrees Celsius does water boil?", "100"]
  - ["What is the hardest natural mineral?", diamond]
  - ["Which sweet food do bees make?", honey]
  - ["What is the tallest land animal?", giraffe, giraffes]
  - ["What is a young cat called?", kitten, kittens]
  - ["How many legs has a spider?", "8", eight]
  - ["What does a caterpillar turn into?", butterfly, moth, butterflies]
  - ["Which plant do giant pandas mostly eat?", bamboo]
  - ["Who wrote Romeo and Juliet?", Shakespeare]
  - ["Who developed the theory of relativity?", Einstein]
  - ["Who was the first person to walk on the Moon?", Armstrong]
  - ["In which year did the Second World War end?", "1945"]
  - ["Who wrote Pride and Prejudice?", Austen]
  - ["What is 7 plus 8?", "15", fifteen]
  - ["What is 9 times 6?", "54"]
  - ["What is 20 minus 13?", "7", seven]
  - ["What is 36 divided by 4?", "9", nine]
  - ["What is double 14?", "28"]
  - ["I have 5 apples and buy 6 more. How many have I now?", "11", eleven]
  - ["How many days are in a week?", "7", seven]
  - ["How many minutes are in an hour?", "60", sixty]
  - ["How many months are in a year?", "12", twelve]
  - ["How many centimetres are in a metre?", "100", hundred]
  - ["Which day comes after Tuesday?", Wednesday]
  - ["Which month comes before May?", April]
  - ["What is the opposite of hot?", cold]
  - ["What is the opposite of early?", late]
  - ["What is the past tense of eat?", ate]
  - ["What is the plural of mouse?", mice]
  - ["How do you say hello in French?", bonjour, salut]
  - ["What colour do blue and yellow paint make?", green]
  - ["Which fruit is wine made from?", grape, grapes]
  - ["What does CPU stand for?", central processing unit]
  - ["What does HTML stand for?", hypertext markup language, hyper text markup language]
  - ["Which Python keyword defines a function?", def]
  - ["How many bits are in a byte?", "8", eight]
  - [I'm a student. Remind me of the capital of Spain., Madrid]
  - ["Quick, please: how many hours are in a day?", "24", twenty-four]
  - ["The meeting is in room 12 at noon. Which room is it in?", "12"]
  - ["The bus is red and the van is white. What colour is the van?", white]
  - ["Which is the odd one out: apple, pear, hammer?", hammer]
  - ["Which sport is played at Wimbledon?", tennis]
  - ["What is the capital of Germany?", Berlin]
  - ["What is the capital of Greece?", Athens]
  - ["Name the capital of Russia.", Moscow]
  - ["Which city is the capital of China?", Beijing]
  - ["Tell me the capital of Ireland.", Dublin]
  - ["What is the capital of Austria?", Vienna]
  - ["Which city is the capital of Thailand?", Bangkok]
  - ["Name the capital of Argentina.", Buenos Aires]
  - ["What is the capital of Australia?", Canberra]
  - ["Tell me the capital of Poland.", Warsaw]
  - ["What is the capital of South Korea?", Seoul]
  - ["Name the capital of Sweden.", Stockholm]
  - ["What is the capital of Cuba?", Havana]
  - ["Which city is the capital of Hungary?", Budapest]
  - ["In which country is the Taj Mahal?", India]
  - ["In which city is the Eiffel Tower?", Paris]
  - ["In which country are the pyramids of Giza?", Egypt]
  - ["In which country is Machu Picchu?", Peru]
  - ["In which city is the Colosseum?", Rome]
  - ["In which country is the city of Toronto?", Canada]
  - ["On which continent is Nigeria?", Africa]
  - ["On which continent is Vietnam?", Asia]
  - ["Which continent is the coldest?", Antarctica]
  - ["Which country is the largest by area?", Russia]
  - ["Which river flows through Cairo?", Nile]
  - ["Which river flows through Paris?", Seine]
  - ["Which ocean lies between Europe and America?", Atlantic]
  - ["Which sea lies between Europe and Africa?", Mediterranean]
  - ["In which mountain range is Mont Blanc?", Alps]
  - ["Which country is shaped like a boot?", Italy]
  - ["Which language is spoken in Mexico?", Spanish]
  - ["Which language is spoken in Austria?", German]
  - ["What is the currency of India?", rupee, rupees]
  - ["What is the currency of France?", euro, euros]
  - ["What is the currency of the United Kingdom?", pound, pounds, sterling]
  - ["Which leaf is on the flag of Canada?", maple]
  - ["Which planet is famous for its rings?", Saturn]
  - ["Which planet do we live on?", Earth]
  - ["Which planet is the farthest from the Sun?", Neptune]
  - ["Which star is closest to the Earth?", Sun]
  - ["How many planets orbit the Sun?", "8", eight]
  - ["What is the second planet from the Sun?", Venus]
  - ["Which instrument is used to look at distant stars?", telescope, telescopes]
  - ["Give me the chemical symbol for silver.", Ag]
  - ["Give me the chemical symbol for sodium.", Na]
  - ["Which element has the symbol H?", hydrogen]
  - ["Which element has the symbol Cu?", copper]
  - ["Which metal is liquid at room temperature?", mercury]
  - ["Which gas makes party balloons float?", helium]
  - ["Which gas makes up most of the air?", nitrogen]
  - ["Which gas do plants take in to make food?", carbon dioxide, CO2, CO₂]
  - ["At how many degrees Celsius does water freeze?", "0", zero]
  - ["What is the pH of pure water?", "7", seven]
  - ["Which particle carries a negative charge?", electron, electrons]
  - ["What is the centre of an atom called?", nucleus]
  - ["Which instrument measures temperature?", thermometer, thermometers]
  - ["What is the unit of electrical resistance?", ohm, ohms]
  - ["What is the SI unit of force?", newton, newtons]
  - ["What is molten rock called once it leaves a volcano?", lava]
  - ["What is it called when a liquid turns into a gas?", evaporation, vaporization, vaporisation, boiling]
  - ["Which pigment makes leaves green?", chlorophyll]
  - ["Which organs do we breathe with?", lungs, lung]
  - ["Which organ is inside the skull?", brain]
  - ["What is the largest organ of the human body?", skin]
  - ["What is the longest bone in the human body?", femur, thigh]
  - ["How many chambers has the human heart?", "4", four]
  - ["Which vitamin are oranges known for?", vitamin C]
  - ["Which molecule carries our genes?", DNA]
  - ["What do fish breathe with?", gills]
  - ["What is the largest animal alive?", blue whale]
  - ["What is the fastest land animal?", cheetah, cheetahs]
  - ["What is a young dog called?", puppy, puppies, pup]
  - ["What is a young sheep called?", lamb, lambs]
  - ["What is a young cow called?", calf, calves]
  - ["What is a young frog called?", tadpole, tadpoles]
  - ["How many legs has an insect?", "6", six]
  - ["How many arms has an octopus?", "8", eight]
  - ["Which animal has a trunk and tusks?", elephant, elephants]
  - ["Which animal is called the ship of the desert?", camel, camels]
  - ["Which African animal has black and white stripes?", zebra, zebras]
  - ["Which is the largest living bird?", ostrich]
  - ["In which country do wild kangaroos live?", Australia]
  - ["Which tree grows from an acorn?", oak]
  - ["Which animal gives us wool?", sheep]
  - ["What is a group of lions called?", pride]
  - ["Who wrote Oliver Twist?", Dickens]
  - ["Who wrote the Harry Potter books?", Rowling]
  - ["Who wrote War and Peace?", Tolstoy]
  - ["Who wrote The Hobbit?", Tolkien]
  - ["Who wrote Animal Farm?", Orwell]
  - ["Who wrote the Odyssey?", Homer]
  - ["Who painted The Starry Night?", Gogh]
  - ["Who painted the ceiling of the Sistine Chapel?", Michelangelo]
  - ["Who composed the Moonlight Sonata?", Beethoven]
  - ["Who wrote On the Origin of Species?", Darwin]
  - ["Who discovered penicillin?", Fleming]
  - ["Who was the first president of the United States?", Washington]
  - ["Which brothers flew the first aeroplane?", Wright]
  - ["Which detective lives at 221B Baker Street?", Holmes]
  - ["Which wooden puppet's nose grows when he lies?", Pinocchio]
  - ["Which ship sank after hitting an iceberg in 1912?", Titanic]
  - ["In which year did the First World War begin?", "1914"]
  - ["In which year did the Berlin Wall fall?", "1989"]
  - ["In which year did people first land on the Moon?", "1969"]
  - ["In which year did Columbus first reach America?", "1492"]
  - ["Who is the king of the Greek gods?", Zeus]
  - ["In which country did the Olympic Games begin?", Greece]
  - ["Which band were John Lennon and Paul McCartney in?", Beatles]
  - ["What is 12 plus 9?", "21"]
  - ["What is 25 plus 17?", "42"]
  - ["What is 6 times 7?", "42"]
  - ["What is 8 times 8?", "64"]
  - ["What is 11 times 3?", "33"]
  - ["What is 50 minus 18?", "32"]
  - ["What is 100 minus 45?", "55"]
  - ["What is 48 divided by 6?", "8", eight]
  - ["What is 72 divided by 8?", "9", nine]
  - ["What is half of 90?", "45"]
  - ["What is a quarter of 100?", "25"]
  - ["What is 10 percent of 300?", "30"]
  - ["What is 5 squared?", "25"]
  - ["What is 2 to the power of 5?", "32"]
  - ["What is the square root of 144?", "12", twelve]
  - ["Which number comes after 399?", "400"]
  - ["What is the smallest prime number?", "2", two]
  - ["Which number is the Roman numeral X?", "10", ten]
  - ["A box holds 4 rows of 5 eggs. How many eggs is that?", "20", twenty]
  - ["I had 15 coins and lost 6. How many are left?", "9", nine]
  - ["Three pens cost 2 euros each. What is the total?", "6", six]
  - ["A film starts at 3 and lasts 2 hours. When does it end?", "5", five]
  - ["How many sides has a triangle?", "3", three]
  - ["How many sides has an octagon?", "8", eight]
  - ["How many degrees are in a right angle?", "90", ninety]
  - ["How many degrees are in a full circle?", "360"]
  - ["How many faces has a cube?", "6", six]
  - ["How many seconds are in a minute?", "60", sixty]
  - ["How many days has a leap year?", "366"]
  - ["How many years are in a century?", "100", hundred]
  - ["How many years are in a decade?", "10", ten]
  - ["How many items are in a dozen?", "12", twelve]
  - ["How many millimetres are in a centimetre?", "10", ten]
  - ["How many inches are in a foot?", "12", twelve]
  - ["How many letters has the English alphabet?", "26"]
  - ["How many colours has a rainbow?", "7", seven]
  - ["How many strings has a standard guitar?", "6", six]
  - ["How many players has a soccer team on the field?", "11", eleven]
  - ["How many squares has a chessboard?", "64"]
  - ["Which day comes before Monday?", Sunday]
  - ["Which day comes after Friday?", Saturday]
  - ["Which month comes after September?", October]
  - ["Which month is the shortest?", February]
  - ["Which is the last month of the year?", December]
  - ["Which season comes after winter?", spring]
  - ["In which direction does the Sun rise?", east]
  - ["What is the opposite of heavy?", light]
  - ["What is the opposite of wet?", dry]
  - ["What is the opposite of north?", south]
  - ["What is the opposite of buy?", sell]
  - ["What is the opposite of empty?", full]
  - ["What is the past tense of go?", went]
  - ["What is the past tense of swim?", swam]
  - ["What is the past tense of teach?", taught]
  - ["What is the plural of foot?", feet]
  - ["What is the plural of knife?", knives]
  - ["What is the plural of goose?", geese]
  - ["What is the comparative of good?", better]
  - ["How do you say thank you in French?", merci]
  - ["How do you say water in Spanish?", agua]
  - ["How do you say yes in German?", ja]
  - ["How do you say cat in French?", chat]
  - ["What colour do red and white paint make?", pink]
  - ["What colour do red and yellow paint make?", orange]
  - ["What colour is a ripe banana?", yellow]
  - ["What colour is an emerald?", green]
  - ["Which fruit is guacamole made from?", avocado, avocados]
  - ["Which grain is sushi made with?", rice]
  - ["Which beans is tofu made from?", soy, soya, soybean, soybeans]
  - ["Which fruit is cider made from?", apple, apples]
  - ["Which country does pizza come from?", Italy]
  - ["What does RAM stand for?", random access memory, random-access memory]
  - ["What does USB stand for?", universal serial bus]
  - ["What does GPS stand for?", global positioning system]
  - ["What does SQL stand for?", structured query language]
  - ["Which Python function gives the length of a list?", len]
  - ["Which company makes the iPhone?", Apple]
  - ["Which sport uses a shuttlecock?", badminton]
  - ["The key is in the drawer and the map is on the shelf. Where is the map?", shelf]
  - ["The train leaves from platform 9 at ten. Which platform is it?", "9", nine]
  - ["The soup costs 4 euros and the salad 7. What does the salad cost?", "7", seven]
  - ["The parcel weighs 3 kg and goes to Leeds. Where does it go?", Leeds]
  - ["What do we call a doctor who looks after teeth?", dentist, dentists]
  - ["What do we call a person who flies a plane?", pilot, pilots]
