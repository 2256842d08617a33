from surprise.reader import Reader as Reader
