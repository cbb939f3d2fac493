# What `disentext reproduce` can make. `PaperTable`, in tables.py, explains the fields.
#
# A row is a method's name, or a method with a name for its folder and some settings. A column is a
# key of a run's record, as columns.yaml declares it, with any changes to how it is shown.

shared:
  - &table1_rows
    CtrlGen: ctrlgen
    CAAE: caae
    ARAE: arae
    BT: bt
    DRLST: drlst
    IDEL⁻: idel-minus
    IDEL: idel
  - &two_codes {DRLST: drlst, IDEL⁻: idel-minus, IDEL: idel}
  - &both_drlsts {DRLST (DAE): drlst-dae, DRLST: drlst}
  - &ae
    method: drlst
    name: ae
    settings: {loss.mul_style: 0, loss.adv_style: 0, loss.mul_content: 0, loss.adv_content: 0}
  - &mul_s
    method: drlst
    name: mul-s
    settings: {loss.adv_style: 0, loss.mul_content: 0, loss.adv_content: 0}
  - &adv_s
    method: drlst
    name: adv-s
    settings: {loss.mul_style: 0, loss.mul_content: 0, loss.adv_content: 0}
  - &mul_adv_s
    method: drlst
    name: mul-adv-s
    settings: {loss.mul_content: 0, loss.adv_content: 0}
  - &all_words
    method: drlst
    name: bow-all
    settings: {loss.bow_stop_words: true, loss.bow_style_words: true}
  - &all_attributes {data.label_column: all}

  - &transformer {model.backbone: transformer}
  - &t5 {model.backbone: pretrained, model.pretrained: google-t5/t5-small}
  - &gpt2 {model.backbone: pretrained, model.pretrained: distilbert/distilgpt2}
  - &bart {model.backbone: pretrained}

  - &probe leakage.style_in_content
  - &at_level [self_bleu_at_85, *probe]
  - &at_1_and_level [transfer.acc, transfer.self_bleu, self_bleu_at_85, *probe]
  - &drlst_transfer
    - transfer.sta
    - transfer.cs
    - transfer.wo
    - {key: transfer.ppl, digits: 0}
    - {key: transfer.gm_drlst, heading: GM, digits: 2}
  - &at_defaults
    - default_strength
    - transfer_default.acc
    - transfer_default.self_bleu
    - transfer_default.ref_bleu
    - transfer_default.ppl
    - transfer_default.joint
    - *probe
  - &changed {key: transfer_default.acc, heading: Changed}

  - &probe_note >-
    Probe: the balanced accuracy at reading the style from the content code, of a fresh logistic
    regression or MLP, whichever reads more.
  - &level_note >-
    S-BLEU at 85% is read off the line through the scores at strengths from 0 to 3, with the style's
    mean code. A dash means that a curve is missing or never gets there.
  - &example_note IDEL and its ablations take the style of a random training sentence.
  - &at_1_and_level_notes
    - ACC and S-BLEU are at strength 1, from an example.
    - *level_note
    - *probe_note
  - &defaults_notes
    - Transfer to the style's mean code, at the strength chosen on dev.
    - *probe_note
  - &right_note >-
    A rewrite is right if one attribute has changed as asked, the other is kept, and no other word
    is lost. The strengths are chosen on dev.
  - &drawn_notes [Drawn at random; strength 1.]

tables:
  table1:
    title: IDEL's Table 1, conditional generation and style transfer
    corpora: [yelp, personality]
    rows: *table1_rows
    columns:
      - {key: generation.acc, heading: Gen. ACC}
      - {key: generation.bleu, heading: Gen. BLEU}
      - {key: generation.gm, heading: Gen. GM}
      - transfer.acc
      - transfer.bleu
      - transfer.self_bleu
      - transfer.gm
    notes:
      - Transfer follows each paper, at strength 1.
      - *example_note
      - DRLST takes the style's mean code, and the others its label.
    companions: [table1-curves, table1-claims]

  table1-curves:
    title: Table 1's methods at equal accuracy
    corpora: [yelp, personality]
    rows: *table1_rows
    columns: *at_level
    notes: [*level_note, *probe_note]
    figure: curves

  table1-claims:
    title: The claims about Table 1's methods
    layout: claims
    part: resamples
    rows: *table1_rows
    takes_new_rows: false

  table2:
    title: IDEL's Table 2, divergences of content codes
    rows: *table1_rows
    columns:
      - divergences.content.mad
      - divergences.content.ed
      - divergences.content.wd
      - divergences.content.mmd

  table3:
    title: IDEL's Table 3, divergences of style codes
    rows: *two_codes
    columns:
      - divergences.style.mad
      - divergences.style.ed
      - divergences.style.wd
      - divergences.style.mmd

  table4:
    title: IDEL's Table 4, style from an example
    layout: rewrites
    part: like
    rows: {IDEL: idel}
    notes: *drawn_notes

  table6:
    title: IDEL's Table 6, ablations
    rows:
      VAE: vae
      VAE + I(s; y): vae-style
      VAE + I(x; c): vae-content
      IDEL⁻: idel-minus
      IDEL*: idel-star
      IDEL: idel
    columns: [transfer.acc, transfer.bleu, transfer.self_bleu, transfer.gm]
    notes: [*example_note]

  bound-weight:
    title: IDEL as the weight of its bound grows
    rows:
      0 (IDEL⁻): idel-minus
      "0.5": {method: idel, name: bound-0.5, settings: {loss.bound: 0.5}}
      The preset's (IDEL): idel
      "10": {method: idel, name: bound-10, settings: {loss.bound: 10}}
    columns: *at_1_and_level
    notes: *at_1_and_level_notes
    figure: bound
    takes_new_rows: false

  figure3:
    title: IDEL's Figure 3, t-SNE
    layout: tsne
    part: tsne
    rows: {IDEL: idel}

  figure4:
    title: IDEL's Figure 4, t-SNE without the bound
    layout: tsne
    part: tsne
    rows: {IDEL⁻: idel-minus}

  drlst-table1:
    title: DRLST's Table 1, style read from each code
    corpora: [yelp, amazon]
    rows: *both_drlsts
    columns:
      - {key: latent_accuracy.content, heading: Content, like: probes, digits: 2, scale: 0.01}
      - {key: latent_accuracy.style, heading: Style, like: probes, digits: 2, scale: 0.01}
      - {key: latent_accuracy.both, heading: Both, like: probes, digits: 2, scale: 0.01}
    notes:
      - Ours is a fresh logistic regression's balanced accuracy, so chance is 0.50.
      - The paper's code scores the classifiers that it trained with, and there guessing gives 0.60
        on Yelp and 0.51 on Amazon.

  drlst-table2:
    title: DRLST's Table 2, style transfer
    corpora: [yelp, amazon]
    rows:
      Style-Embedding: style-embedding
      Multi-Decoder: multi-decoder
      CAAE: caae
      ARAE: arae
      Delete-Retrieve-Generate: drg
      BackTranslate: backtranslate
      Cycle-RL: cycle-rl
      DRLST (DAE): drlst-dae
      DRLST: drlst
    columns: *drlst_transfer
    notes:
      - The row that the paper calls Multi-Decoder is Zhao et al.'s, so it stands under ARAE.
      - Authors' outputs are their released rewrites, scored by our evaluator.
    released:
      Style-Embedding: StyleEmbedding_Fu
      Multi-Decoder: Multidecoder_Fu
      CAAE: CrossAlignment_Shen
      Delete-Retrieve-Generate: DeleteRetrieve_Li
      BackTranslate: BackTranslation_Pr
      Cycle-RL: UnpairedRL_Xu

  drlst-table4:
    title: DRLST's Table 4, ablations
    rows:
      AE: *ae
      AE + mul(s): *mul_s
      AE + adv(s): *adv_s
      AE + mul(s) + adv(s): *mul_adv_s
      DRLST: drlst
    columns: *drlst_transfer

  drlst-table5:
    title: DRLST's Table 5, examples
    layout: rewrites
    part: rewrites
    rows: *both_drlsts
    notes: *drawn_notes

  drlst-table6:
    title: DRLST's Table 6, words left out of the bag
    rows:
      All words: *all_words
      No sentiment words:
        {method: drlst, name: bow-no-sentiment, settings: {loss.bow_stop_words: true}}
      No stop words: {method: drlst, name: bow-no-stop, settings: {loss.bow_style_words: true}}
      Neither: drlst
    columns: *drlst_transfer

  drlst-figure2:
    title: DRLST's Figure 2, t-SNE
    layout: tsne
    part: tsne
    rows: *both_drlsts

  claims:
    title: The papers' claims
    layout: claims
    part: resamples
    rows:
      CtrlGen: ctrlgen
      CAAE: caae
      ARAE: arae
      BT: bt
      VAE: vae
      VAE + I(s; y): vae-style
      VAE + I(x; c): vae-content
      IDEL⁻: idel-minus
      IDEL*: idel-star
      IDEL: idel
      AE: *ae
      AE + mul(s): *mul_s
      AE + adv(s): *adv_s
      AE + mul(s) + adv(s): *mul_adv_s
      DRLST: drlst
      Style-Embedding: style-embedding
      Multi-Decoder: multi-decoder
      Delete-Retrieve-Generate: drg
      BackTranslate: backtranslate
      Cycle-RL: cycle-rl
      DRLST (DAE): drlst-dae
      All words: *all_words
    takes_new_rows: false

  penalties:
    title: IDEL with each penalty on what its codes share
    corpora: [toy]
    rows:
      None (IDEL⁻): idel-minus
      CLUB (IDEL): idel
      L1Out: {method: idel, name: l1out, settings: {loss.penalty: l1out}}
      HSIC: {method: idel, name: hsic, settings: {loss.penalty: hsic, loss.bound: 50}}
    columns: *at_1_and_level
    notes: *at_1_and_level_notes
    figure: curves

  defaults:
    title: The papers' methods at transfer's defaults
    rows:
      Style-Embedding: style-embedding
      Multi-Decoder: multi-decoder
      CAAE: caae
      ARAE: arae
      Delete-Retrieve-Generate: drg
      BackTranslate: backtranslate
      Cycle-RL: cycle-rl
      DRLST (DAE): drlst-dae
      DRLST: drlst
      CtrlGen: ctrlgen
      BT: bt
      IDEL⁻: idel-minus
      IDEL: idel
    columns: *at_defaults
    notes: *defaults_notes

  idel:
    title: IDEL alone
    rows: {IDEL: idel}
    columns: [transfer.acc, transfer.bleu, transfer.self_bleu, transfer.gm, self_bleu_at_85, *probe]
    notes:
      - The first four are at strength 1, from an example.
      - *level_note
      - *probe_note

  idel-amazon:
    title: IDEL on a corpus that only DRLST's paper has
    corpora: [amazon]
    rows: *two_codes
    columns: [transfer.acc, transfer.bleu, transfer.self_bleu, transfer.gm, *probe]
    notes: [At strength 1., *example_note, DRLST takes the style's mean code.]

  # Our own work. All but the first take hours or fetch larger models, so `all` leaves them out.

  idel-plus:
    title: IDEL+
    corpora: [yelp, amazon, personality]
    rows: {IDEL+: idel-plus}
    columns: *at_defaults
    notes: *defaults_notes
    profile: null

  networks:
    title: The papers' methods on today's networks
    rows:
      IDEL, LSTM: idel
      IDEL⁻, LSTM: idel-minus
      DRLST, LSTM: drlst
      IDEL, Transformer: {method: idel, name: transformer, settings: *transformer}
      IDEL⁻, Transformer: {method: idel-minus, name: transformer, settings: *transformer}
      DRLST, Transformer: {method: drlst, name: transformer, settings: *transformer}
    columns: *at_1_and_level
    notes: [ACC and S-BLEU are at strength 1., *example_note, *level_note, *probe_note]
    figure: curves
    in_all: false

  t5:
    title: IDEL on T5-small
    rows:
      IDEL: {method: idel, name: t5, settings: *t5}
      IDEL⁻: {method: idel-minus, name: t5, settings: *t5}
    columns: [default_strength, transfer_default.acc, transfer_default.self_bleu, self_bleu_at_85, *probe]
    notes: [*level_note, *probe_note]
    profile: null
    in_all: false

  backbones:
    title: Each backbone, with only its name given
    corpora: [toy]
    rows:
      IDEL, Transformer: {method: idel, name: transformer, settings: *transformer}
      DRLST, Transformer: {method: drlst, name: transformer, settings: *transformer}
      IDEL, T5-small: {method: idel, name: t5, settings: *t5}
      DRLST, T5-small: {method: drlst, name: t5, settings: *t5}
      IDEL, DistilGPT-2: {method: idel, name: gpt2, settings: *gpt2}
      DRLST, DistilGPT-2: {method: drlst, name: gpt2, settings: *gpt2}
      IDEL, BART: {method: idel, name: bart, settings: *bart}
      DRLST, BART: {method: drlst, name: bart, settings: *bart}
    columns:
      - {key: training.best.dev/score, heading: Dev score, like: gm}
      - transfer_default.acc
      - transfer_default.self_bleu
    notes: [The dev score is the geometric mean of accuracy and self-BLEU at strength 1.]
    profile: smoke
    in_all: false

  pretrained:
    title: The methods with a pretrained model
    rows:
      Prompt and rerank: prompt
      IDEL (pretrained): idel-pretrained
      IDEL (pretrained), no bound:
        {method: idel-pretrained, name: no-bound, settings: {loss.bound: 0}}
    columns: *at_defaults
    notes: *defaults_notes
    companions: [pretrained-examples]
    profile: null
    in_all: false

  pretrained-examples:
    title: Ten test sentences
    layout: rewrites
    part: rewrites
    rows: {Prompt and rerank: prompt, IDEL (pretrained): idel-pretrained}
    notes: *drawn_notes
    profile: null
    in_all: false

  attributes:
    title: Changing one attribute of several
    layout: attributes
    corpora: [toy, cebab]
    defaults: *all_attributes
    rows:
      IDEL: {method: idel, name: parts}
      IDEL, no bound between the parts:
        {method: idel, name: free-parts, settings: {loss.parts_bound: 0}}
      IDEL, joined labels: {method: idel, name: joined, settings: {loss.joined_labels: true}}
      DRLST: {method: drlst, name: parts}
      BT: {method: bt, name: parts}
    notes:
      - Kept is how often the judges read every other attribute as in the source.
      - Leak is the most that a probe reads of another attribute from this one's part of the style
        code.
      - On CEBaB, each row from no label is of a single sentence.
    profile: null
    in_all: false

  attributes-unseen:
    title: No training sentence is both negative and past
    corpora: [toy]
    defaults: *all_attributes
    settings: {data.held_out: "negative,past"}
    rows:
      IDEL: {method: idel, name: unseen-parts}
      IDEL, no bound between the parts:
        {method: idel, name: unseen-free-parts, settings: {loss.parts_bound: 0}}
      IDEL, joined labels: {method: idel, name: unseen-joined, settings: {loss.joined_labels: true}}
    columns: [*changed, transfer_default.kept, transfer_default.right, transfer_default.right_unseen]
    notes: [*right_note, The last column is of the rewrites into the missing combination.]
    profile: null
    in_all: false

  attributes-agreeing:
    title: The attributes agree in 90% of the training sentences
    corpora: [toy]
    defaults: *all_attributes
    settings: {data.agreement: 0.9}
    rows:
      IDEL: {method: idel, name: agreeing-parts}
      IDEL, no bound between the parts:
        {method: idel, name: agreeing-free-parts, settings: {loss.parts_bound: 0}}
      IDEL, joined labels:
        {method: idel, name: agreeing-joined, settings: {loss.joined_labels: true}}
    columns:
      - *changed
      - transfer_default.kept
      - transfer_default.right
      - {key: probe_matrix.sentiment part.tense, heading: Leak, like: probe}
    notes: [*right_note, Leak is what a probe reads of the tense from the sentiment's part.]
    profile: null
    in_all: false

  codes:
    title: Codes as features, with the first attribute removed
    layout: codes
    part: features
    corpora: [cebab]
    defaults: *all_attributes
    rows:
      The embedding, untouched:
        {method: erase, name: none, settings: {loss.eraser: none, loss.remove: "1"}}
      LEACE: {method: erase, name: leace, settings: {loss.eraser: leace, loss.remove: "1"}}
      IDEL's bound: {method: erase, name: bound, settings: {loss.eraser: bound, loss.remove: "1"}}
      The transport (erase):
        {method: erase, name: transport, settings: {loss.eraser: transport, loss.remove: "1"}}
      IDEL: {method: idel, name: parts}
      DRLST: {method: drlst, name: parts}
    figure: leak
    profile: null
    in_all: false
