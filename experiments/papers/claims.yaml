# The papers' claims. Each has its words, the row that should score higher, the row or the level that
# should score lower, and the columns to test. Rows have the labels that tables.yaml gives them.

shared:
  # Transfer is judged by the GM of the paper that makes the claim, and at equal accuracy.
  - &idel_transfer [{key: transfer.gm}, {key: self_bleu_at_85}]
  - &drlst_transfer
    - {key: transfer.gm_drlst, heading: 100 × DRLST's GM, scale: 100}
    - {key: self_bleu_at_85}
  - &generation [{key: generation.gm}]
  - &probe [{key: leakage.style_in_content, heading: probe}]
  - &content_divergences
    - {key: divergences.content.mad, heading: 1000 × MAD, scale: 1000}
    - {key: divergences.content.ed, heading: 1000 × ED, scale: 1000}
    - {key: divergences.content.wd, heading: 1000 × WD, scale: 1000}
    - {key: divergences.content.mmd, heading: 1000 × MMD, scale: 1000}
  - &style_divergences
    - {key: divergences.style.mad, heading: 1000 × MAD, scale: 1000}
    - {key: divergences.style.ed, heading: 1000 × ED, scale: 1000}
    - {key: divergences.style.wd, heading: 1000 × WD, scale: 1000}
    - {key: divergences.style.mmd, heading: 1000 × MMD, scale: 1000}

claims:
  # IDEL's paper.
  - [The bound helps transfer, IDEL, IDEL⁻, *idel_transfer]
  - [The bound takes style out of the content code, IDEL⁻, IDEL, *probe]
  - [Sampling is no worse than the closed form, IDEL, IDEL*, *idel_transfer]
  - [IDEL beats DRLST at transfer, IDEL, DRLST, *idel_transfer]
  - [IDEL beats CtrlGen at transfer, IDEL, CtrlGen, *idel_transfer]
  - [IDEL beats CAAE at transfer, IDEL, CAAE, *idel_transfer]
  - [IDEL beats ARAE at transfer, IDEL, ARAE, *idel_transfer]
  - [IDEL beats BT at transfer, IDEL, BT, *idel_transfer]
  - [IDEL beats DRLST at generation, IDEL, DRLST, *generation]
  - [IDEL beats CtrlGen at generation, IDEL, CtrlGen, *generation]
  - [IDEL beats CAAE at generation, IDEL, CAAE, *generation]
  - [IDEL beats ARAE at generation, IDEL, ARAE, *generation]
  - [IDEL beats BT at generation, IDEL, BT, *generation]
  - [IDEL's content codes lie closer than DRLST's, DRLST, IDEL, *content_divergences]
  - [IDEL's style codes lie further apart than DRLST's, IDEL, DRLST, *style_divergences]
  - [IDEL disentangles better than DRLST, DRLST, IDEL, *probe]

  # DRLST calls 70% against a majority of 60% "slightly better" than a guess.
  - [IDEL's content code holds next to no style, 60.0, IDEL, *probe]
  - [DRLST's content code holds next to no style, 60.0, DRLST, *probe]
  - [DRLST (DAE)'s content code holds next to no style, 60.0, DRLST (DAE), *probe]

  # The ablations.
  - [IDEL's classifier adds something, IDEL⁻, VAE + I(x; c), *idel_transfer]
  - [IDEL's content-only decoder adds something, IDEL⁻, VAE + I(s; y), *idel_transfer]
  - [DRLST's style classifier adds something, AE + mul(s) + adv(s), AE + adv(s), *drlst_transfer]
  - [DRLST's style adversary adds something, AE + mul(s) + adv(s), AE + mul(s), *drlst_transfer]
  - [DRLST's content losses add something, DRLST, AE + mul(s) + adv(s), *drlst_transfer]
  - [Leaving words out of DRLST's bag helps, DRLST, All words, *drlst_transfer]
  - [DRLST's VAE beats its DAE, DRLST, DRLST (DAE), *drlst_transfer]

  # DRLST's Table 2.
  - [DRLST beats Style-Embedding, DRLST, Style-Embedding, *drlst_transfer]
  - [DRLST beats Multi-Decoder, DRLST, Multi-Decoder, *drlst_transfer]
  - [DRLST beats CAAE, DRLST, CAAE, *drlst_transfer]
  - [DRLST beats ARAE, DRLST, ARAE, *drlst_transfer]
  - [DRLST beats Delete-Retrieve-Generate, DRLST, Delete-Retrieve-Generate, *drlst_transfer]
  - [DRLST beats BackTranslate, DRLST, BackTranslate, *drlst_transfer]
  - [DRLST beats Cycle-RL, DRLST, Cycle-RL, *drlst_transfer]
