"""Language models, from their files to text. It needs the extra: pip install 'onefold[llm]'.

model = onefold.llm.load("HuggingFaceTB/SmolLM2-135M-Instruct", quantize="int4")
for text in model.generate("Why is the sky blue?", chat=True):
    print(text, end="", flush=True)
"""

from ._generation import Generation
from ._model import LanguageModel, load

__all__ = ["Generation", "LanguageModel", "load"]
