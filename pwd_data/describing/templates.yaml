# The wording of `pwd-data build-text`. Edit a copy, in any language, and pass it with --templates.
# Where there is a list, the seed chooses from it.

# A crown with a known stage takes all four phrases from that stage. For any other crown each attribute is graded
# from the pixels and takes its phrase from the stage that it resembles, so phrases must read well in any mixture.
stages:
  early:
    name: early-stage
    discolouration: [slight yellowing, a pale yellow-green tint]
    texture: [a texture close to that of healthy canopy, little change in texture]
    wilting: [little wilting, most of its needles still alive]
    boundary: [a blurred boundary, an edge that fades into its neighbours]
  middle:
    name: middle-stage
    discolouration: [reddish-brown discolouration, needles turned yellow-brown to red]
    texture: [a matted texture, a duller texture than the canopy around it]
    wilting: [wilting over part of the crown, spreading patches of wilted needles]
    boundary: [a fairly distinct boundary, an edge that can mostly be traced]
  late:
    name: late-stage
    discolouration: [grey-white discolouration, a bleached grey colour]
    texture: [a coarse and broken texture, a ragged and gappy structure]
    wilting: [severe wilting, dieback across the whole crown]
    boundary: [a sharp boundary, an edge that stands out from the forest]

# What {stage} becomes when the stage was estimated from pixels, and when an image has no colour to estimate it from.
estimated: "probably {stage}"
unknown: of unknown stage

crown:
  - "The pine crown is {stage} and shows {discolouration}, {texture}, {wilting} and {boundary}."
  - "A diseased pine, {stage}, with {discolouration}, {wilting}, {texture} and {boundary}."
crown_without_colour: A diseased pine crown of unknown stage.

# {counts} is one `count` for each stage in the image, joined by `separator`. {crown} is the largest crown's text.
image:
  - "{platform} image of pine forest with diseased crowns: {counts}. {crown}"
  - "{platform} view of a pine stand with diseased trees: {counts}. {crown}"
empty_image:
  - "{platform} image with no diseased pine crowns."
  - "{platform} view in which no pine shows signs of wilt."
count: "{number} {stage}"
separator: ", "

platforms:
  uav: UAV
  satellite: Satellite
  other: Aerial
