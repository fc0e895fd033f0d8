"""The methods whose estimate is a weighted mean of the value and a target."""
