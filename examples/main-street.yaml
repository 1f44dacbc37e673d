# Three coordinated signals on a 56 km/h arterial, in the morning peak. The street is made up.
# The offsets favour eastbound traffic. docs/signals.md explains the timing sheets.
version: 1
start: "7:00"
duration: 5400

junctions:
  - {id: W, x: -400, y: 0}
  - {id: Oak, x: 0, y: 0, control: signal}
  - {id: Elm, x: 420, y: 0, control: signal}
  - {id: Pine, x: 900, y: 0, control: signal}
  - {id: E, x: 1300, y: 0}
  - {id: OakN, x: 0, y: 300}
  - {id: OakS, x: 0, y: -300}
  - {id: ElmN, x: 420, y: 300}
  - {id: ElmS, x: 420, y: -300}
  - {id: PineS, x: 900, y: -300}

roads:
  - {from: W, to: Oak, <<: &main {lanes: 2, speed: 15.6}, pockets: {left: 75, right: 40}}
  - {from: Oak, to: Elm, <<: *main, pockets: {left: 60}}
  - {from: Elm, to: Pine, <<: *main, pockets: {right: 50}}
  - {from: Pine, to: E, <<: *main}
  - {from: E, to: Pine, <<: *main, pockets: {left: 70}}
  - {from: Pine, to: Elm, <<: *main, pockets: {left: 60}}
  - {from: Elm, to: Oak, <<: *main, pockets: {left: 60}}
  - {from: Oak, to: W, <<: *main}
  - {from: OakN, to: Oak, speed: &side 11.2, pockets: {left: 50}}
  - {from: OakS, to: Oak, speed: *side, pockets: {left: 50}}
  - {from: Oak, to: OakN, speed: *side}
  - {from: Oak, to: OakS, speed: *side}
  - {from: ElmN, to: Elm, speed: *side, two_way: true}
  - {from: ElmS, to: Elm, speed: *side, two_way: true}
  - {from: PineS, to: Pine, speed: *side, two_way: true, pockets: {left: 50}}

signals:
  - id: Oak  # eight phases: protected left turns on Main Street, protected and permitted on Oak
    <<: &usual {yellow: 4, all_red: 1, passage: 2, max_green: 30, turn_on_red: true}
    phases:
      1: {movements: [WBL], max_green: 15}
      2: {movements: [EBT], min_green: 10, recall: min, walk: 7, pedestrian_clearance: 12}
      3: {movements: [SBL], max_green: 15}
      4: {movements: [NBT], permitted: [NBL], walk: 7, pedestrian_clearance: 20}
      5: {movements: [EBL], max_green: 15}
      6: {movements: [WBT], min_green: 10, recall: min, walk: 7, pedestrian_clearance: 12}
      7: {movements: [NBL], max_green: 15}
      8: {movements: [SBT], permitted: [SBL], walk: 7, pedestrian_clearance: 20}
    plans:
      - {from: "6:00", cycle: 80, offset: 0, splits: [13, 31, 11, 25, 15, 29, 11, 25]}
      - {from: "7:15", cycle: 100, offset: 0, splits: [15, 42, 12, 31, 20, 37, 12, 31]}
      - {from: "20:00"}  # runs free

  - id: Elm  # the side street has one phase for each direction, and its left turns give way
    <<: *usual
    phases:
      1: {movements: [WBL], max_green: 15}
      2: {movements: [EBT], permitted: [EBL], min_green: 10, recall: min}
      4: {movements: [NB]}
      5: {movements: [EBL], max_green: 15}
      6: {movements: [WBT], permitted: [WBL], min_green: 10, recall: min}
      8: {movements: [SB]}
    plans:
      - {from: "6:00", cycle: 80, offset: 27, splits: [11, 43, 26, 11, 43, 26]}
      - {from: "7:15", cycle: 100, offset: 27, splits: [12, 58, 30, 12, 58, 30]}
      - {from: "20:00"}

  - id: Pine  # three arms; the right turn from Pine overlaps the left turn into it
    <<: *usual
    phases:
      1: {movements: [WBL, NBR], max_green: 15}
      2: {movements: [EBT], min_green: 10, recall: min}
      4: {movements: [NBL, NBR]}
      6: {movements: [WBT], min_green: 10, recall: min}
    plans:
      - {from: "6:00", cycle: 80, offset: 58, splits: {1: 17, 2: 43, 4: 20, 6: 60}}
      - {from: "7:15", cycle: 100, offset: 58, splits: {1: 20, 2: 57, 4: 23, 6: 77}}
      - {from: "20:00"}

demand:
  - turning_counts: main-street-counts.csv
