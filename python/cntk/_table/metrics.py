from . import bind

bind("metrics", globals())
