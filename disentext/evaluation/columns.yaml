# Every number that a table can show. `Column`, in metrics.py, explains the fields.

# The metrics of a system's sentences, in the order of a result. A metric whose definition changes
# must change its signature.
acc:
  heading: ACC
  meaning: the percentage of rewrites that a classifier puts in the target style
  signature: "accuracy|{style}"
  percent: true
degree:
  heading: Degree
  meaning: the mean degree that a judge reads in the rewrites of a graded style
  signature: "expected-degree|{style}"
  better: neither
  digits: 2
degree_rho:
  heading: Degree ρ
  meaning: the rank correlation between the degree that was asked for and the one that was written
  signature: "spearman|expected-degree|{style}"
  digits: 2
degree_error:
  heading: Degree error
  meaning: the mean distance between the degree that was asked for and the one that was written
  signature: "absolute-error|expected-degree|{style}"
  digits: 2
  better: lower
kept:
  heading: Kept
  meaning: the percentage of rewrites in which every other attribute is read as in the source
  signature: "others-as-in-source|{style}|{attributes}"
right:
  heading: Right
  meaning: the percentage of rewrites that change the attribute asked for, and nothing else
  signature: "changed,kept,no-other-edit|{style}|{references}|{attributes}"
right_unseen:
  heading: Right, unseen
  meaning: the percentage of right rewrites into a combination that training never showed
  signature: "right|unseen|{style}|{references}|{attributes}"
bleu:
  heading: BLEU
  meaning: the likeness of the rewrites to real sentences
  signature: "bleu|13a|lower|exp|{pool}"
self_bleu:
  heading: self-BLEU
  short: S-BLEU
  meaning: the likeness of the rewrites to their sources
  signature: "bleu|13a|lower|exp|source"
gm:
  heading: GM
  meaning: the geometric mean of ACC, BLEU and S-BLEU
  signature: "gm(acc,bleu,self_bleu)|{style}|{pool}"
sta:
  heading: STA
  digits: 2
  meaning: the share of rewrites that a CNN puts in the target style
  signature: "accuracy|{cnn}"
cs:
  heading: CS
  digits: 2
  meaning: the cosine of the word vectors of a rewrite and its source
  signature: "cosine(min,max,mean)|{vectors}|{words}"
wo:
  heading: WO
  digits: 2
  meaning: the overlap of the content words of a rewrite and its source
  signature: "jaccard|{words}"
ppl:
  heading: PPL
  better: lower
  meaning: the perplexity of all the rewrites under a trigram model
  signature: "corpus-perplexity|{fluency}"
ppl_mean:
  heading: mean PPL
  better: lower
  meaning: the mean of each rewrite's perplexity
  signature: "mean-sentence-perplexity|{fluency}"
gm_drlst:
  heading: GM (DRLST)
  digits: 3
  meaning: the geometric mean of STA, WO and 1/PPL
  signature: "gm(sta,wo,1/ppl)|{cnn}|{words}|{fluency}"
ref_bleu:
  heading: ref-BLEU
  meaning: the likeness of the rewrites to human ones, by words
  signature: "bleu|13a|lower|exp|{references}"
ref_chrf:
  heading: ref-chrF
  meaning: the likeness of the rewrites to human ones, by characters
  signature: "chrf2|lower|{references}"
distinct_2:
  heading: distinct-2
  meaning: the percentage of bigrams that are distinct
  signature: distinct-bigrams
unique:
  heading: unique
  meaning: the percentage of sentences that are distinct
  signature: distinct-sentences
style:
  heading: Style
  meaning: the probability of the target style
  signature: "p(target)|{style}"
  percent: true
content:
  heading: Content
  meaning: the similarity of a rewrite and its source, above that of unrelated text
  signature: "cosine-above-chance|{content}"
  percent: true
fluency:
  heading: Fluency
  meaning: the source's perplexity over the rewrite's, up to parity
  signature: "perplexity-ratio|{fluency}"
  percent: true
joint:
  heading: Joint
  meaning: the product of each rewrite's style, content and fluency
  signature: "style*content*fluency|{style}|{content}|{fluency}"
  percent: true
pretrained_style:
  heading: Style (P)
  meaning: Style, by a pretrained judge
  signature: "p(target)|{pretrained_style}"
  percent: true
pretrained_content:
  heading: Content (P)
  meaning: Content, by a pretrained judge
  signature: "cosine-above-chance|{pretrained_content}"
  percent: true
pretrained_fluency:
  heading: Fluency (P)
  meaning: Fluency, by a pretrained judge
  signature: "perplexity-ratio|{pretrained_fluency}"
  percent: true
pretrained_joint:
  heading: Joint (P)
  meaning: Joint, by the pretrained judges
  signature: "style*content*fluency|{pretrained_style}|{pretrained_content}|{pretrained_fluency}"
  percent: true
quality_style:
  heading: Style (Q)
  meaning: the probability that a rater grades the style 4 or 5
  signature: "p(style>=4)|{quality}"
  percent: true
quality_content:
  heading: Content (Q)
  meaning: the probability that a rater grades the content 4 or 5
  signature: "p(content>=4)|{quality}"
  percent: true
quality_fluency:
  heading: Fluency (Q)
  meaning: the probability that a rater grades the fluency 4 or 5
  signature: "p(fluency>=4)|{quality}"
  percent: true
quality:
  heading: Quality
  meaning: the probability that a rater finds a rewrite usable
  signature: "p(usable)|{quality}"
  percent: true
judge_style:
  heading: Style (LM)
  digits: 2
  meaning: a language model's grade of the style, from 1 to 5
  signature: "style|{judge}"
judge_content:
  heading: Content (LM)
  digits: 2
  meaning: a language model's grade of the content, from 1 to 5
  signature: "content|{judge}"
judge_fluency:
  heading: Fluency (LM)
  digits: 2
  meaning: a language model's grade of the fluency, from 1 to 5
  signature: "fluency|{judge}"
judge_usable:
  heading: Usable (LM)
  meaning: the percentage of rewrites that a language model grades 4 or 5 on all three
  signature: "all-grades>=4|{judge}"
  percent: true
usable_style:
  heading: Style (U)
  meaning: the probability that a rater grades the style 4 or 5, by an instruction model
  signature: "p(style>=4)|{usable}"
  percent: true
usable_content:
  heading: Content (U)
  meaning: the probability that a rater grades the content 4 or 5, by an instruction model
  signature: "p(content>=4)|{usable}"
  percent: true
usable_fluency:
  heading: Fluency (U)
  meaning: the probability that a rater grades the fluency 4 or 5, by an instruction model
  signature: "p(fluency>=4)|{usable}"
  percent: true
usable:
  heading: Usable
  meaning: the probability that a rater finds a rewrite usable, by an instruction model
  signature: "p(usable)|{usable}"
  percent: true
  ranks: true
bertscore:
  heading: BERTScore
  digits: 3
  meaning: the F1 of BERTScore between a rewrite and its source
  signature: "bertscore-f1|source|{bertscore}"
ref_bertscore:
  heading: ref-BERTScore
  digits: 3
  meaning: the F1 of BERTScore between a rewrite and the nearest human one
  signature: "bertscore-f1|{references}|{ref_bertscore}"
sari:
  heading: SARI
  meaning: how well the words that are kept, deleted and added match those of human rewrites
  signature: "sentence-sari|13a|lower|{references}"
  percent: true
j:
  heading: J
  digits: 3
  meaning: the product of each rewrite's style, its similarity to the source, and chrF
  signature: "p(target)*cosine*chrf1|{style}|{similarity}|{references}"

# What else `evaluate` measures of a run.
self_bleu_at_85:
  heading: S-BLEU at 85%
  meaning: S-BLEU at the strength where the accuracy first rises to 85%
default_strength:
  heading: Strength
  digits: 2
  better: neither
  meaning: the strength that was chosen on dev
style_in_content:
  heading: Probe
  better: lower
  meaning: the accuracy of a fresh probe at reading the style from the content code
neighbours:
  heading: Neighbours kept
  meaning: the percentage of a sentence's ten nearest neighbours that remain
finds_rewrite:
  heading: Finds its rewrite
  meaning: the percentage of sources whose own human rewrite is the nearest
probes:
  heading: Probe
  better: neither
  meaning: the accuracy of a fresh probe at reading an attribute from a code

# Divergences should be high in the style code, and low in the content code.
mad: {heading: MAD, digits: 3, better: neither, meaning: the distance between the styles' mean codes}
ed: {heading: ED, digits: 3, better: neither, meaning: the energy distance between the styles}
wd: {heading: WD, digits: 3, better: neither, meaning: the Wasserstein distance between the styles}
mmd: {heading: MMD, digits: 3, better: neither, meaning: the styles' maximum mean discrepancy}

# How far each factor keeps to its own part of the codes.
mig: {heading: MIG, digits: 3, meaning: the mutual information gap}
sap: {heading: SAP, digits: 3, meaning: the gap in accuracy between the two best predictors}
dci: {heading: DCI, digits: 3, meaning: DCI's disentanglement}
dci_completeness: {heading: Completeness, digits: 3, meaning: DCI's completeness}
dci_informativeness: {heading: Informativeness, digits: 3, meaning: DCI's informativeness}
mutual_information:
  heading: I(s; c)
  digits: 3
  better: lower
  meaning: a lower bound on the bits that the two codes share, on held-out sentences

# What training measures.
score:
  heading: Score
  meaning: the geometric mean of ACC, by the selection classifier, and S-BLEU
nll:
  heading: NLL
  digits: 3
  better: lower
  meaning: the loss of reconstruction, in nats a word
probe:
  heading: Probe
  better: lower
  meaning: the accuracy of a fresh probe at reading the style from the content code, on dev
step: {heading: Best step, digits: 0, better: neither, meaning: the step whose weights were kept}
processor_seconds:
  heading: Seconds to train
  digits: 0
  better: lower
  meaning: the processor time that training took
