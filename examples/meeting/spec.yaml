title: When do we hold the quarterly review?

# Toronto's clocks go forward on Sunday 10 March, three weeks before Berlin's.
options:
  - {start: "2030-03-07T13:00Z", end: "2030-03-07T14:00Z"}
  - {start: "2030-03-07T14:00Z", end: "2030-03-07T15:00Z"}
  - {start: "2030-03-08T13:00Z", end: "2030-03-08T14:00Z"}
  - {start: "2030-03-08T14:00Z", end: "2030-03-08T15:00Z"}
  - {start: "2030-03-11T13:00Z", end: "2030-03-11T14:00Z"}
  - {start: "2030-03-11T14:00Z", end: "2030-03-11T15:00Z"}
  - {start: "2030-03-12T13:00Z", end: "2030-03-12T14:00Z"}
  - {start: "2030-03-12T14:00Z", end: "2030-03-12T15:00Z"}

parties:
  - owner: Toronto
    zone: America/Toronto
    hard:
      - {attr: start, until: end, op: within, value: ["Mon-Fri 09:00-17:00"]}
      - {attr: start, until: end, op: free_in, value: toronto.ics}
    utility:
      - {attr: start, direction: lower, lo: "2030-03-07", hi: "2030-03-21"}

  - owner: Berlin
    zone: Europe/Berlin
    hard:
      - {attr: start, until: end, op: within, value: ["Mon-Fri 08:00-17:00"]}
      - {attr: start, until: end, op: free_in, value: berlin.ics}

  - owner: Bengaluru
    zone: Asia/Kolkata
    hard:
      - {attr: start, until: end, op: within, value: ["Mon-Fri 10:00-20:30"]}
      - {attr: start, until: end, op: free_in, value: bengaluru.ics}
    utility:
      - when: {attr: start, until: end, op: within, value: ["10:00-19:30"]}
