version: 1
policies:
  ledger-read: {file: ledger-read.json}
  ledger-write: {file: ledger-write.json}
groups:
  auditors: {policies: [ledger-read]}
users:
  alice:
    groups: [auditors]
  spark:
    policies: [ledger-read, ledger-write]
    serviceAccounts:
      reports:
        policy: {file: ledger-read.json}
