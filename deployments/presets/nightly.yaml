# The nights after `make demo`. A better champion fails less, so they pool what they find.
preset: demo

data:
  carry_over: 3
