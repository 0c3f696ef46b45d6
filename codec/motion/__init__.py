"""Motion between frames: the coded field, and the prediction of one frame from others. All of it is format."""
