"""Where each published file comes from, and its checksum."""

from typing import NamedTuple


class Pin(NamedTuple):
    name: str  # Its place in the data directory.
    url: str
    checksum: str  # A git blob id, a SHA-256, or `words:` and a SHA-256 that ignores spacing.
    # Without one, only the commit in the address pins the file.


def _pins(folder: str, url: str, checksums: dict[str, str]) -> list[Pin]:
    return [Pin(f"{folder}/{file}", f"{url}/{file}", value) for file, value in checksums.items()]


_GITHUB = "https://raw.githubusercontent.com"
_SHEN = f"{_GITHUB}/shentianxiao/language-style-transfer/f078a9d342705ea62b04dd3ac5926d3467c2ac63"
_LUO = f"{_GITHUB}/luofuli/DualRL/f412d903de683cf00ca471a1e413f916911a811c"
_FU = f"{_GITHUB}/fuzhenxin/text_style_transfer/768fd6ec49fbbb57976aa45983b2185adfb8be0f"
_LI = f"{_GITHUB}/lijuncen/Sentiment-and-Style-Transfer/14a48fa3f49a5d0020083830901037a4640deab4"
_PORT = (
    f"{_GITHUB}/h3lio5/linguistic-style-transfer-pytorch/1f4daf9e071ba49e3d6b927d21fd71fe32104d89"
)

YELP = _pins(
    "yelp",
    f"{_SHEN}/data/yelp",
    {
        "sentiment.train.0": "036fc63dbd061c90f6ee7239153a091e65efebaf",
        "sentiment.train.1": "bacfff7637e2e98b9c37590c29e81f0ec99bf7ab",
        "sentiment.dev.0": "1d011d817f637bece07533d8ef8e70227298f980",
        "sentiment.dev.1": "f36e27ed83f3581ed17470ed4add7a2e56845df5",
    },
)
YELP_PAPER_TEST = _pins(
    "yelp",
    f"{_SHEN}/data/yelp",
    {
        "sentiment.test.0": "897fb6c896404c65f6dc062a9827f2d6b586ad59",
        "sentiment.test.1": "219a8fb4b7c10520f21422e273dc38c72c0100c9",
    },
)
# These checksums are of Li et al.'s own files, which Luo et al.'s copies may space differently.
YELP_TEST = _pins(
    "yelp",
    f"{_LUO}/data/yelp",
    {
        "test.0": "words:29f23d6fe163a85ffe0aad31d54435bb8a65c3837767bebcd718f2c47d201cc4",
        "test.1": "words:e42be2064b93be77b223e67d1ae3d297bbc6a38195017f3f195c1e3b58f72077",
    },
)
YELP_REFERENCES = _pins(
    "yelp",
    f"{_LUO}/references/yelp",
    {
        "reference0.0": "5b302defbbb23f796b405c71580e69afa92e10d1",
        "reference0.1": "7405c42567426f8d7f48c736ea094034ff708a94",
        "reference1.0": "c77deefbeec2686f71c795a116cd943c96410ca4",
        "reference1.1": "af50fb44d440311dbb6fdd282eee5accca9ea805",
        "reference2.0": "07b87afa334f9517f68efbb05ee1170e15208f08",
        "reference2.1": "dd31317e54abab3d651562e77d93fe7bf6dd3e3a",
        "reference3.0": "d83986c72f77d40e3f30c97682bd62268ab5584f",
        "reference3.1": "6e8743c1c111c8e586757fc74cd853b80a99ee0e",
    },
)
AMAZON = _pins(
    "amazon",
    f"{_FU}/model/data",
    {
        "q_train.txt": "524919bd8eb270fec5fbf15aa6b8fc139b5f00d0",
        "s_train.txt": "363e9771aea06ae1d9f12a9d37afd16f73d1a45a",
        "q_val.txt": "d056707b94cb672b5577b736b0805f92338904c0",
        "s_val.txt": "ebde4fdb9b83dc767a6f8129cf9e0c2716e2ee91",
        "q_test.txt": "403e284ea59537c76f38cbee608fecd60e8a5787",
        "s_test.txt": "6a9c9e5c2353709893414bbc155ff8859cb9d2ac",
    },
)
AMAZON_REFERENCES = _pins(
    "amazon",
    f"{_LI}/data/amazon",
    {
        "reference.0": "d3639e5331a673f746a6ffe9f0deccc1e95cc6bd",
        "reference.1": "7e0f0ab8a3bfdd2079fd7c14929723ec2d2964c7",
    },
)
LEXICON = _pins(
    "opinion-lexicon",
    f"{_PORT}/linguistic_style_transfer_pytorch/data/lexicon",
    {
        "negative-words.txt": "756f7116dce5d5aca4d4732206b6fd52735c00c6",
        "positive-words.txt": "d1d271b1dd3f1cbcc7fd62687447a7f2ad953d1a",
    },
)
PERSONALITY = Pin(
    "personality_captions/personality_captions.tgz",
    "http://parl.ai/downloads/personality_captions/personality_captions.tgz",
    "e0979d3ac0854395ee74f2c61a6bc467838cc292c3a9a62e891d8230d3a01365",
)
PARADETOX = Pin(
    "paradetox/paradetox.tsv",
    f"{_GITHUB}/s-nlp/paradetox/d97b17d0813539cf05c74f9cdb5e66372704ca57/paradetox/paradetox.tsv",
    "9cb32d6a2ec275a3582fe07d02dbcbf96c0fd75f",
)
CEBAB = Pin(
    "cebab/CEBaB-v1.1.zip",
    f"{_GITHUB}/CEBaBing/CEBaB/40e68518fe66a3b5e53b52741c5b180c8a096295/CEBaB-v1.1.zip",
    "",
)
GLOVE = Pin(
    "glove/glove.6B.zip",
    "https://huggingface.co/stanfordnlp/glove/resolve/"
    "1db2080b2d94def6e5b0386a523102f9d8849e9d/glove.6B.zip",
    "6471382cdd837544bf3ac72497a38715e845897d265b2b424b4761832009c837",
)
GLOVE_FILE = "glove/glove.6B.300d.txt"

_OUTPUTS = {
    "BackTranslation_Pr": (
        "dbf665687bfeca238cb270bf642f236eec280748",
        "b076fd62e5be7885a9878e0cbdef553c5668e8ae",
    ),
    "CrossAlignment_Shen": (
        "46d2b53bc835a73046b7e94c29c902948780c425",
        "516fd1d57b809dc6717e05f38102551a17564ea7",
    ),
    "DeleteOnly_Li": (
        "7febbc20be6fc7cd02afddefbe34049cfe28e6b7",
        "d7b95991bccb6e20e7d19a2a2fac47ce15879cdb",
    ),
    "DeleteRetrieve_Li": (
        "f6e08092b355b4718259682991f53e5f0481f7e1",
        "9ac51e03e5c3f5b2e7f5246777cc73a230cf3933",
    ),
    "DualRL": (
        "b1015f83ecb1909d27ee531eaeeb37d2f62894b6",
        "16a094e18809c3a38d72f9b0a58a4c28a05897c1",
    ),
    "Multidecoder_Fu": (
        "547763349b2bcb7bb94edf9334959618a8aedc80",
        "2dba38e5787c6f36fa48a8fa409836789d22175a",
    ),
    "RetrieveOnly_Li": (
        "294598baae3232c8178da79f2a9724de7437cf3d",
        "6e348086df58f1f08b299d965ef107f5a0d3a5b6",
    ),
    "StyleEmbedding_Fu": (
        "0ef5f31f68dcbee3fe05afbcff8eb6c8d8c0ff31",
        "eb8d58b14dbd2b7977886daece48459832c4b457",
    ),
    "TemplateBase_Li": (
        "1796ca7daf9bdb26cb42c338e0493d1ac2b6ada2",
        "2ca3395dfc03899b96d63a0cf7f2fc1eae73d3fe",
    ),
    "UnpairedRL_Xu": (
        "78319013ae56da1274b0d76d3eb6308c633485f3",
        "ec7c0fb6430a54c55aa5b4e25d9080ee7b480b5f",
    ),
    "UnsuperMT_Zhang": (
        "fd3e320db81aea5c137447c0159847c45a9c8a00",
        "ff246afe56ae9bd4c19b151fba633ffe57deebe7",
    ),
}
YELP_OUTPUTS = {
    system: _pins(
        f"published-outputs/yelp/{system}",
        f"{_LUO}/outputs/yelp/{system}",
        {"test.0.tsf": negative, "test.1.tsf": positive},
    )
    for system, (negative, positive) in _OUTPUTS.items()
}

# Later systems: the repository and commit, then the path and checksum of each file.
_LATER = {
    "DiRR": (
        "yixinL7/Direct-Style-Transfer/9ff459e76dde143b5280ce9bf6669f8485b7cb66/output",
        ("yelp.direct.0.txt", "1047efd6b092bb5d61bfc5a1a1e3c188fc399b73"),
        ("yelp.direct.1.txt", "a673fc2b92c0ac67cbed60de9c6d72b986252622"),
    ),
    "TSST": (
        "xiaofei05/TSST/450d0d8c18002b50a50b4b642ace7769d476e889/outputs/yelp",
        ("dense.neg", "9fbc3fab21aeee3c583d46f63017f594b6238ba7"),
        ("dense.pos", "4bafac71836c07be8bf3546375794f76f7851b43"),
    ),
    "NAST": (
        "thu-coai/NAST/ef765d412f6e9a2ebdcc7d62c99ec2e883d0e17a/outputs/YELP/latentseq_learnable",
        ("neg2pos.txt", "975c689021e3fceb550a4bad4f8a48ffaac33062"),
        ("pos2neg.txt", "05cfa21d334691390b975f0536b74a9fd33f820c"),
    ),
    "LEWIS": (
        "machelreid/lewis/2e41d6d2087a1082ab3fcb18f84faa3198ec9711/model_outputs/yelp",
        ("pos.out", "bb5ad18f8280ed2445edf0aa8a71bcb3c6b7160f"),
        ("neg.out", "db7ff5a349ee293d201fcde913bf2d1e699778d8"),
    ),
    "ChatGPT": (
        "FayeXXX/A-Benchmark-of-Text-Style-Transfer/2e9f1f082da0fbf090e5802909b8922595cbb191"
        "/Algorithms/CHATGPT/outputs/yelp",
        ("output_cleaned.0", "84588f34bbf052775602f7b3d10a1fd5a2ad5503"),
        ("output_cleaned.1", "10952394c5a909a37cf860600b7cb9ff9758a972"),
    ),
}
LATER_YELP_OUTPUTS = {
    system: [
        Pin(f"published-outputs/yelp/{system}/test.{i}.tsf", f"{_GITHUB}/{folder}/{file}", checksum)
        for i, (file, checksum) in enumerate(files)
    ]
    for system, (folder, *files) in _LATER.items()
}
