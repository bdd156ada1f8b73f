# A token table for "rcadm plugin serve". These tokens are public: use them for nothing but a trial.
tokens:
  example-token-of-alice:
    user: alice
    maxValiditySeconds: 2h
  # The digest of "example-token-of-bob": printf %s TOKEN | sha256sum
  sha256:d88512320f3f1b911d283c43ae61c4824852bd4a5096537d89a2686071658863:
    user: bob
    claims: {groups: [auditors]}
