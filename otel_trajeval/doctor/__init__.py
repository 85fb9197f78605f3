"""`trajeval doctor`: what a team's traces show, which checks that allows, and how to show more."""
