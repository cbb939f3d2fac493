from disentext.experiments.config import methods

# The presets that learn codes and a decoder. `prompt` has tests of its own.
LEARNT = [method for method in methods() if method != "prompt"]
