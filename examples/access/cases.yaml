manifest: iam.yaml
cases:
  - name: auditors read the ledger
    as: alice
    action: s3:GetObject
    resource: s3://ledger/2030/q1.csv
    expect: allow
  - name: but not the payroll
    as: alice
    action: s3:GetObject
    resource: s3://ledger/payroll/may.csv
    expect: deny
  - name: spark writes from the office network
    as: spark
    action: s3:PutObject
    resource: s3://ledger/incoming/spark/today.csv
    context: {aws:SourceIp: 10.0.0.7}
    expect: allow
  - name: its reports key only reads
    as: spark/reports
    action: s3:PutObject
    resource: s3://ledger/incoming/spark/today.csv
    context: {aws:SourceIp: 10.0.0.7}
    expect: deny
