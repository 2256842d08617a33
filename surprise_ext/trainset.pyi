from surprise.trainset import Trainset as Trainset
