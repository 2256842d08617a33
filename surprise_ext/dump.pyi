from surprise.dump import dump as dump
from surprise.dump import load as load
