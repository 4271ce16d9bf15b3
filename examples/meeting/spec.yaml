title: When do we hold the quarterly review?

options:
  - {start: "2030-03-05T08:00:00Z"}
  - {start: "2030-03-05T13:00:00Z"}
  - {start: "2030-03-05T13:30:00Z"}
  - {start: "2030-03-05T14:00:00Z"}
  - {start: "2030-03-05T14:30:00Z"}
  - {start: "2030-03-05T16:00:00Z"}

# Each office writes its own local time. Times with offsets compare as instants.
parties:
  - owner: Toronto
    hard:
      - {attr: start, op: ">=", value: "2030-03-05T08:00:00-05:00"}
    utility:
      - {attr: start, direction: higher, lo: "2030-03-05T07:00:00-05:00", hi: "2030-03-05T10:00:00-05:00"}

  - owner: Berlin
    hard:
      - {attr: start, op: "!=", value: "2030-03-05T15:30:00+01:00"}
    utility:
      - {attr: start, direction: lower, lo: "2030-03-05T14:00:00+01:00", hi: "2030-03-05T19:00:00+01:00"}

  - owner: Bengaluru
    hard:
      - {attr: start, op: "<=", value: "2030-03-05T20:30:00+05:30"}
    utility:
      - {attr: start, direction: lower, lo: "2030-03-05T18:00:00+05:30", hi: "2030-03-05T22:00:00+05:30"}
