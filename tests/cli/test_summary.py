import json

import numpy as np
import polars as pl
import pytest

import shrinkwise as sw
