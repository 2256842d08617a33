from surprise.accuracy import fcp as fcp
from surprise.accuracy import mae as mae
from surprise.accuracy import mse as mse
from surprise.accuracy import rmse as rmse
