# Three teams on one object store. Try it on a throw-away server:
#
#   SPARK_SECRET=change-me-please rcadm server run -- rcadm apply -f identity.yaml
version: 1

policies:
  lake-write: {file: policies/lake-write.json}
  lake-read: {file: policies/lake-read.json}
  ledger-read: {file: policies/ledger-read.json}
  site-publish: {file: policies/site-publish.json}
  no-payroll:
    document:
      Statement:
        - Effect: Deny
          Action: s3:*
          Resource: arn:aws:s3:::ledger/payroll/*

groups:
  data: {policies: [lake-write]}
  finance: {policies: [ledger-read, lake-read]}
  web: {policies: [site-publish]}
  contractors: {policies: [no-payroll]}

users:
  # Data: one identity for Spark, and a narrower key for its dashboards.
  spark:
    secret: {env: SPARK_SECRET}
    groups: [data]
    serviceAccounts:
      etl:
        expiry: 90d
        renewBefore: 14d
        write: {dotenv: out/etl.env, k8s: out/etl.yaml}
      dashboards:
        policy: {file: policies/lake-read.json}
        expiry: 90d
        renewBefore: 14d
        write: {k8s: out/dashboards.yaml}

  # Finance: the outside auditor reads the ledger, but not the payroll.
  controller:
    groups: [finance]
    write: {dotenv: out/controller.env}
  auditor:
    groups: [finance, contractors]
    write: {dotenv: out/auditor.env}

  # Web: CI publishes the site with a short-lived key.
  web-ci:
    groups: [web]
    write: {dotenv: out/web-ci.env}
    serviceAccounts:
      deploy:
        description: publishes from the main branch
        expiry: 30d
        renewBefore: 7d
        grace: 1d
        write: {dotenv: out/deploy.env}
