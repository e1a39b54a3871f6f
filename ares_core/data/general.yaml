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
