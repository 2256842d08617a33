from surprise import Prediction as Prediction
from surprise import PredictionImpossible as PredictionImpossible
