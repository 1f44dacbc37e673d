# A signal with crosswalks, a zebra further along, and a bus line with priority. The street is made
# up. docs/pedestrians.md explains the keys.
version: 1
start: "8:00"

junctions:
  - {id: W, x: -300, y: 0}
  - {id: C, x: 0, y: 0, control: signal}
  - {id: School, x: 110, y: 0}
  - {id: E, x: 350, y: 0}
  - {id: N, x: 0, y: 200}
  - {id: S, x: 0, y: -200}

roads:
  - {from: W, to: C, two_way: true, pockets: {left: 40}}
  - {from: School, to: C, two_way: true}
  - {from: School, to: E, two_way: true}
  - {from: N, to: C, two_way: true}
  - {from: S, to: C, two_way: true}

crosswalks:
  - {junction: C, arm: W, rate: 150}
  - {junction: C, arm: School, rate: 150}
  - {junction: C, arm: N, rate: 240}
  - {junction: C, arm: S, rate: 240}
  - {junction: School, rate: 120, profile: [2, 1, 0.5, 0.5]}

signals:
  - id: C  # each crosswalk runs with the traffic beside it
    max_green: 35
    phases:
      - {movements: [EB, WB], recall: min}
      - {movements: [NB, SB]}

stops:
  - {id: market, road: C-School, position: 45, dwell: 25, bay: true}
  - {id: library, road: C-W, position: 50}

lines:
  - {id: 7-east, route: [W-C, School-E], stops: [market], headway: 300, occupancy: 35}
  - id: 7-west
    route: [E-School, C-W]
    stops: [library]
    times: {library: 90}
    departures: ["8:02", "8:12", "8:20", "8:32", "8:47"]

priority: [bus]
mix: {normal: 0.7, aggressive: 0.14, cautious: 0.14, truck: 0.02}

demand:
  - {route: [W-C, School-E], rate: 420}
  - {route: [E-School, C-W], rate: 380}
  - {route: [N-C, C-S], rate: 160}
  - {route: [S-C, C-N], rate: 160}
  - {random_trips: 240}
