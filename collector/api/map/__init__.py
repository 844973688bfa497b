"""The fabric map: a copy of the fabric, folded into a picture of bounded size."""
