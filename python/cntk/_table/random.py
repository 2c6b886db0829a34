from . import bind

bind("random", globals())
