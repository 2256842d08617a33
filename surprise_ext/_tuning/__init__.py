"""How models pick their own settings, on ratings held out of their trainset."""
