# The published files, in groups that are fetched together. Under each file's place in the data
# directory are its address and its checksum: a git blob id, a SHA-256, or `words:` and a SHA-256
# that ignores spacing. Without a checksum, only the commit in the address pins the file.

# Yelp's train and dev splits (Shen et al. 2017).
yelp:
  yelp/sentiment.train.0:
    url: https://raw.githubusercontent.com/shentianxiao/language-style-transfer/f078a9d342705ea62b04dd3ac5926d3467c2ac63/data/yelp/sentiment.train.0
    checksum: "036fc63dbd061c90f6ee7239153a091e65efebaf"
  yelp/sentiment.train.1:
    url: https://raw.githubusercontent.com/shentianxiao/language-style-transfer/f078a9d342705ea62b04dd3ac5926d3467c2ac63/data/yelp/sentiment.train.1
    checksum: "bacfff7637e2e98b9c37590c29e81f0ec99bf7ab"
  yelp/sentiment.dev.0:
    url: https://raw.githubusercontent.com/shentianxiao/language-style-transfer/f078a9d342705ea62b04dd3ac5926d3467c2ac63/data/yelp/sentiment.dev.0
    checksum: "1d011d817f637bece07533d8ef8e70227298f980"
  yelp/sentiment.dev.1:
    url: https://raw.githubusercontent.com/shentianxiao/language-style-transfer/f078a9d342705ea62b04dd3ac5926d3467c2ac63/data/yelp/sentiment.dev.1
    checksum: "f36e27ed83f3581ed17470ed4add7a2e56845df5"

# The test split of the papers.
yelp_paper_test:
  yelp/sentiment.test.0:
    url: https://raw.githubusercontent.com/shentianxiao/language-style-transfer/f078a9d342705ea62b04dd3ac5926d3467c2ac63/data/yelp/sentiment.test.0
    checksum: "897fb6c896404c65f6dc062a9827f2d6b586ad59"
  yelp/sentiment.test.1:
    url: https://raw.githubusercontent.com/shentianxiao/language-style-transfer/f078a9d342705ea62b04dd3ac5926d3467c2ac63/data/yelp/sentiment.test.1
    checksum: "219a8fb4b7c10520f21422e273dc38c72c0100c9"

# These checksums are of Li et al.'s own files, which Luo et al.'s copies may space differently.
yelp_test:
  yelp/test.0:
    url: https://raw.githubusercontent.com/luofuli/DualRL/f412d903de683cf00ca471a1e413f916911a811c/data/yelp/test.0
    checksum: "words:29f23d6fe163a85ffe0aad31d54435bb8a65c3837767bebcd718f2c47d201cc4"
  yelp/test.1:
    url: https://raw.githubusercontent.com/luofuli/DualRL/f412d903de683cf00ca471a1e413f916911a811c/data/yelp/test.1
    checksum: "words:e42be2064b93be77b223e67d1ae3d297bbc6a38195017f3f195c1e3b58f72077"

yelp_references:
  yelp/reference0.0:
    url: https://raw.githubusercontent.com/luofuli/DualRL/f412d903de683cf00ca471a1e413f916911a811c/references/yelp/reference0.0
    checksum: "5b302defbbb23f796b405c71580e69afa92e10d1"
  yelp/reference0.1:
    url: https://raw.githubusercontent.com/luofuli/DualRL/f412d903de683cf00ca471a1e413f916911a811c/references/yelp/reference0.1
    checksum: "7405c42567426f8d7f48c736ea094034ff708a94"
  yelp/reference1.0:
    url: https://raw.githubusercontent.com/luofuli/DualRL/f412d903de683cf00ca471a1e413f916911a811c/references/yelp/reference1.0
    checksum: "c77deefbeec2686f71c795a116cd943c96410ca4"
  yelp/reference1.1:
    url: https://raw.githubusercontent.com/luofuli/DualRL/f412d903de683cf00ca471a1e413f916911a811c/references/yelp/reference1.1
    checksum: "af50fb44d440311dbb6fdd282eee5accca9ea805"
  yelp/reference2.0:
    url: https://raw.githubusercontent.com/luofuli/DualRL/f412d903de683cf00ca471a1e413f916911a811c/references/yelp/reference2.0
    checksum: "07b87afa334f9517f68efbb05ee1170e15208f08"
  yelp/reference2.1:
    url: https://raw.githubusercontent.com/luofuli/DualRL/f412d903de683cf00ca471a1e413f916911a811c/references/yelp/reference2.1
    checksum: "dd31317e54abab3d651562e77d93fe7bf6dd3e3a"
  yelp/reference3.0:
    url: https://raw.githubusercontent.com/luofuli/DualRL/f412d903de683cf00ca471a1e413f916911a811c/references/yelp/reference3.0
    checksum: "d83986c72f77d40e3f30c97682bd62268ab5584f"
  yelp/reference3.1:
    url: https://raw.githubusercontent.com/luofuli/DualRL/f412d903de683cf00ca471a1e413f916911a811c/references/yelp/reference3.1
    checksum: "6e8743c1c111c8e586757fc74cd853b80a99ee0e"

amazon:
  amazon/q_train.txt:
    url: https://raw.githubusercontent.com/fuzhenxin/text_style_transfer/768fd6ec49fbbb57976aa45983b2185adfb8be0f/model/data/q_train.txt
    checksum: "524919bd8eb270fec5fbf15aa6b8fc139b5f00d0"
  amazon/s_train.txt:
    url: https://raw.githubusercontent.com/fuzhenxin/text_style_transfer/768fd6ec49fbbb57976aa45983b2185adfb8be0f/model/data/s_train.txt
    checksum: "363e9771aea06ae1d9f12a9d37afd16f73d1a45a"
  amazon/q_val.txt:
    url: https://raw.githubusercontent.com/fuzhenxin/text_style_transfer/768fd6ec49fbbb57976aa45983b2185adfb8be0f/model/data/q_val.txt
    checksum: "d056707b94cb672b5577b736b0805f92338904c0"
  amazon/s_val.txt:
    url: https://raw.githubusercontent.com/fuzhenxin/text_style_transfer/768fd6ec49fbbb57976aa45983b2185adfb8be0f/model/data/s_val.txt
    checksum: "ebde4fdb9b83dc767a6f8129cf9e0c2716e2ee91"
  amazon/q_test.txt:
    url: https://raw.githubusercontent.com/fuzhenxin/text_style_transfer/768fd6ec49fbbb57976aa45983b2185adfb8be0f/model/data/q_test.txt
    checksum: "403e284ea59537c76f38cbee608fecd60e8a5787"
  amazon/s_test.txt:
    url: https://raw.githubusercontent.com/fuzhenxin/text_style_transfer/768fd6ec49fbbb57976aa45983b2185adfb8be0f/model/data/s_test.txt
    checksum: "6a9c9e5c2353709893414bbc155ff8859cb9d2ac"

amazon_references:
  amazon/reference.0:
    url: https://raw.githubusercontent.com/lijuncen/Sentiment-and-Style-Transfer/14a48fa3f49a5d0020083830901037a4640deab4/data/amazon/reference.0
    checksum: "d3639e5331a673f746a6ffe9f0deccc1e95cc6bd"
  amazon/reference.1:
    url: https://raw.githubusercontent.com/lijuncen/Sentiment-and-Style-Transfer/14a48fa3f49a5d0020083830901037a4640deab4/data/amazon/reference.1
    checksum: "7e0f0ab8a3bfdd2079fd7c14929723ec2d2964c7"

lexicon:
  opinion-lexicon/negative-words.txt:
    url: https://raw.githubusercontent.com/h3lio5/linguistic-style-transfer-pytorch/1f4daf9e071ba49e3d6b927d21fd71fe32104d89/linguistic_style_transfer_pytorch/data/lexicon/negative-words.txt
    checksum: "756f7116dce5d5aca4d4732206b6fd52735c00c6"
  opinion-lexicon/positive-words.txt:
    url: https://raw.githubusercontent.com/h3lio5/linguistic-style-transfer-pytorch/1f4daf9e071ba49e3d6b927d21fd71fe32104d89/linguistic_style_transfer_pytorch/data/lexicon/positive-words.txt
    checksum: "d1d271b1dd3f1cbcc7fd62687447a7f2ad953d1a"

personality:
  personality_captions/personality_captions.tgz:
    url: http://parl.ai/downloads/personality_captions/personality_captions.tgz
    checksum: "e0979d3ac0854395ee74f2c61a6bc467838cc292c3a9a62e891d8230d3a01365"

paradetox:
  paradetox/paradetox.tsv:
    url: https://raw.githubusercontent.com/s-nlp/paradetox/d97b17d0813539cf05c74f9cdb5e66372704ca57/paradetox/paradetox.tsv
    checksum: "9cb32d6a2ec275a3582fe07d02dbcbf96c0fd75f"

cebab:
  cebab/CEBaB-v1.1.zip:
    url: https://raw.githubusercontent.com/CEBaBing/CEBaB/40e68518fe66a3b5e53b52741c5b180c8a096295/CEBaB-v1.1.zip
    checksum: ""

glove:
  glove/glove.6B.zip:
    url: https://huggingface.co/stanfordnlp/glove/resolve/1db2080b2d94def6e5b0386a523102f9d8849e9d/glove.6B.zip
    checksum: "6471382cdd837544bf3ac72497a38715e845897d265b2b424b4761832009c837"

# Each published system's rewrites of the negative test sentences, then of the positive ones.
yelp_outputs:
  published-outputs/yelp/BackTranslation_Pr/test.0.tsf:
    url: https://raw.githubusercontent.com/luofuli/DualRL/f412d903de683cf00ca471a1e413f916911a811c/outputs/yelp/BackTranslation_Pr/test.0.tsf
    checksum: "dbf665687bfeca238cb270bf642f236eec280748"
  published-outputs/yelp/BackTranslation_Pr/test.1.tsf:
    url: https://raw.githubusercontent.com/luofuli/DualRL/f412d903de683cf00ca471a1e413f916911a811c/outputs/yelp/BackTranslation_Pr/test.1.tsf
    checksum: "b076fd62e5be7885a9878e0cbdef553c5668e8ae"
  published-outputs/yelp/CrossAlignment_Shen/test.0.tsf:
    url: https://raw.githubusercontent.com/luofuli/DualRL/f412d903de683cf00ca471a1e413f916911a811c/outputs/yelp/CrossAlignment_Shen/test.0.tsf
    checksum: "46d2b53bc835a73046b7e94c29c902948780c425"
  published-outputs/yelp/CrossAlignment_Shen/test.1.tsf:
    url: https://raw.githubusercontent.com/luofuli/DualRL/f412d903de683cf00ca471a1e413f916911a811c/outputs/yelp/CrossAlignment_Shen/test.1.tsf
    checksum: "516fd1d57b809dc6717e05f38102551a17564ea7"
  published-outputs/yelp/DeleteOnly_Li/test.0.tsf:
    url: https://raw.githubusercontent.com/luofuli/DualRL/f412d903de683cf00ca471a1e413f916911a811c/outputs/yelp/DeleteOnly_Li/test.0.tsf
    checksum: "7febbc20be6fc7cd02afddefbe34049cfe28e6b7"
  published-outputs/yelp/DeleteOnly_Li/test.1.tsf:
    url: https://raw.githubusercontent.com/luofuli/DualRL/f412d903de683cf00ca471a1e413f916911a811c/outputs/yelp/DeleteOnly_Li/test.1.tsf
    checksum: "d7b95991bccb6e20e7d19a2a2fac47ce15879cdb"
  published-outputs/yelp/DeleteRetrieve_Li/test.0.tsf:
    url: https://raw.githubusercontent.com/luofuli/DualRL/f412d903de683cf00ca471a1e413f916911a811c/outputs/yelp/DeleteRetrieve_Li/test.0.tsf
    checksum: "f6e08092b355b4718259682991f53e5f0481f7e1"
  published-outputs/yelp/DeleteRetrieve_Li/test.1.tsf:
    url: https://raw.githubusercontent.com/luofuli/DualRL/f412d903de683cf00ca471a1e413f916911a811c/outputs/yelp/DeleteRetrieve_Li/test.1.tsf
    checksum: "9ac51e03e5c3f5b2e7f5246777cc73a230cf3933"
  published-outputs/yelp/DualRL/test.0.tsf:
    url: https://raw.githubusercontent.com/luofuli/DualRL/f412d903de683cf00ca471a1e413f916911a811c/outputs/yelp/DualRL/test.0.tsf
    checksum: "b1015f83ecb1909d27ee531eaeeb37d2f62894b6"
  published-outputs/yelp/DualRL/test.1.tsf:
    url: https://raw.githubusercontent.com/luofuli/DualRL/f412d903de683cf00ca471a1e413f916911a811c/outputs/yelp/DualRL/test.1.tsf
    checksum: "16a094e18809c3a38d72f9b0a58a4c28a05897c1"
  published-outputs/yelp/Multidecoder_Fu/test.0.tsf:
    url: https://raw.githubusercontent.com/luofuli/DualRL/f412d903de683cf00ca471a1e413f916911a811c/outputs/yelp/Multidecoder_Fu/test.0.tsf
    checksum: "547763349b2bcb7bb94edf9334959618a8aedc80"
  published-outputs/yelp/Multidecoder_Fu/test.1.tsf:
    url: https://raw.githubusercontent.com/luofuli/DualRL/f412d903de683cf00ca471a1e413f916911a811c/outputs/yelp/Multidecoder_Fu/test.1.tsf
    checksum: "2dba38e5787c6f36fa48a8fa409836789d22175a"
  published-outputs/yelp/RetrieveOnly_Li/test.0.tsf:
    url: https://raw.githubusercontent.com/luofuli/DualRL/f412d903de683cf00ca471a1e413f916911a811c/outputs/yelp/RetrieveOnly_Li/test.0.tsf
    checksum: "294598baae3232c8178da79f2a9724de7437cf3d"
  published-outputs/yelp/RetrieveOnly_Li/test.1.tsf:
    url: https://raw.githubusercontent.com/luofuli/DualRL/f412d903de683cf00ca471a1e413f916911a811c/outputs/yelp/RetrieveOnly_Li/test.1.tsf
    checksum: "6e348086df58f1f08b299d965ef107f5a0d3a5b6"
  published-outputs/yelp/StyleEmbedding_Fu/test.0.tsf:
    url: https://raw.githubusercontent.com/luofuli/DualRL/f412d903de683cf00ca471a1e413f916911a811c/outputs/yelp/StyleEmbedding_Fu/test.0.tsf
    checksum: "0ef5f31f68dcbee3fe05afbcff8eb6c8d8c0ff31"
  published-outputs/yelp/StyleEmbedding_Fu/test.1.tsf:
    url: https://raw.githubusercontent.com/luofuli/DualRL/f412d903de683cf00ca471a1e413f916911a811c/outputs/yelp/StyleEmbedding_Fu/test.1.tsf
    checksum: "eb8d58b14dbd2b7977886daece48459832c4b457"
  published-outputs/yelp/TemplateBase_Li/test.0.tsf:
    url: https://raw.githubusercontent.com/luofuli/DualRL/f412d903de683cf00ca471a1e413f916911a811c/outputs/yelp/TemplateBase_Li/test.0.tsf
    checksum: "1796ca7daf9bdb26cb42c338e0493d1ac2b6ada2"
  published-outputs/yelp/TemplateBase_Li/test.1.tsf:
    url: https://raw.githubusercontent.com/luofuli/DualRL/f412d903de683cf00ca471a1e413f916911a811c/outputs/yelp/TemplateBase_Li/test.1.tsf
    checksum: "2ca3395dfc03899b96d63a0cf7f2fc1eae73d3fe"
  published-outputs/yelp/UnpairedRL_Xu/test.0.tsf:
    url: https://raw.githubusercontent.com/luofuli/DualRL/f412d903de683cf00ca471a1e413f916911a811c/outputs/yelp/UnpairedRL_Xu/test.0.tsf
    checksum: "78319013ae56da1274b0d76d3eb6308c633485f3"
  published-outputs/yelp/UnpairedRL_Xu/test.1.tsf:
    url: https://raw.githubusercontent.com/luofuli/DualRL/f412d903de683cf00ca471a1e413f916911a811c/outputs/yelp/UnpairedRL_Xu/test.1.tsf
    checksum: "ec7c0fb6430a54c55aa5b4e25d9080ee7b480b5f"
  published-outputs/yelp/UnsuperMT_Zhang/test.0.tsf:
    url: https://raw.githubusercontent.com/luofuli/DualRL/f412d903de683cf00ca471a1e413f916911a811c/outputs/yelp/UnsuperMT_Zhang/test.0.tsf
    checksum: "fd3e320db81aea5c137447c0159847c45a9c8a00"
  published-outputs/yelp/UnsuperMT_Zhang/test.1.tsf:
    url: https://raw.githubusercontent.com/luofuli/DualRL/f412d903de683cf00ca471a1e413f916911a811c/outputs/yelp/UnsuperMT_Zhang/test.1.tsf
    checksum: "ff246afe56ae9bd4c19b151fba633ffe57deebe7"

# The same for the systems from 2021 on.
later_yelp_outputs:
  published-outputs/yelp/DiRR/test.0.tsf:
    url: https://raw.githubusercontent.com/yixinL7/Direct-Style-Transfer/9ff459e76dde143b5280ce9bf6669f8485b7cb66/output/yelp.direct.0.txt
    checksum: "1047efd6b092bb5d61bfc5a1a1e3c188fc399b73"
  published-outputs/yelp/DiRR/test.1.tsf:
    url: https://raw.githubusercontent.com/yixinL7/Direct-Style-Transfer/9ff459e76dde143b5280ce9bf6669f8485b7cb66/output/yelp.direct.1.txt
    checksum: "a673fc2b92c0ac67cbed60de9c6d72b986252622"
  published-outputs/yelp/TSST/test.0.tsf:
    url: https://raw.githubusercontent.com/xiaofei05/TSST/450d0d8c18002b50a50b4b642ace7769d476e889/outputs/yelp/dense.neg
    checksum: "9fbc3fab21aeee3c583d46f63017f594b6238ba7"
  published-outputs/yelp/TSST/test.1.tsf:
    url: https://raw.githubusercontent.com/xiaofei05/TSST/450d0d8c18002b50a50b4b642ace7769d476e889/outputs/yelp/dense.pos
    checksum: "4bafac71836c07be8bf3546375794f76f7851b43"
  published-outputs/yelp/NAST/test.0.tsf:
    url: https://raw.githubusercontent.com/thu-coai/NAST/ef765d412f6e9a2ebdcc7d62c99ec2e883d0e17a/outputs/YELP/latentseq_learnable/neg2pos.txt
    checksum: "975c689021e3fceb550a4bad4f8a48ffaac33062"
  published-outputs/yelp/NAST/test.1.tsf:
    url: https://raw.githubusercontent.com/thu-coai/NAST/ef765d412f6e9a2ebdcc7d62c99ec2e883d0e17a/outputs/YELP/latentseq_learnable/pos2neg.txt
    checksum: "05cfa21d334691390b975f0536b74a9fd33f820c"
  published-outputs/yelp/LEWIS/test.0.tsf:
    url: https://raw.githubusercontent.com/machelreid/lewis/2e41d6d2087a1082ab3fcb18f84faa3198ec9711/model_outputs/yelp/pos.out
    checksum: "bb5ad18f8280ed2445edf0aa8a71bcb3c6b7160f"
  published-outputs/yelp/LEWIS/test.1.tsf:
    url: https://raw.githubusercontent.com/machelreid/lewis/2e41d6d2087a1082ab3fcb18f84faa3198ec9711/model_outputs/yelp/neg.out
    checksum: "db7ff5a349ee293d201fcde913bf2d1e699778d8"
  published-outputs/yelp/ChatGPT/test.0.tsf:
    url: https://raw.githubusercontent.com/FayeXXX/A-Benchmark-of-Text-Style-Transfer/2e9f1f082da0fbf090e5802909b8922595cbb191/Algorithms/CHATGPT/outputs/yelp/output_cleaned.0
    checksum: "84588f34bbf052775602f7b3d10a1fd5a2ad5503"
  published-outputs/yelp/ChatGPT/test.1.tsf:
    url: https://raw.githubusercontent.com/FayeXXX/A-Benchmark-of-Text-Style-Transfer/2e9f1f082da0fbf090e5802909b8922595cbb191/Algorithms/CHATGPT/outputs/yelp/output_cleaned.1
    checksum: "10952394c5a909a37cf860600b7cb9ff9758a972"
