# Copy this to .github/workflows/, set RCADM_ENDPOINT, and run ../setup.sh once against the server.
name: Identity

# There is no filter on paths, since a policy file that it missed would be applied without a plan.
on:
  pull_request:
  push:
    branches: [main]
  schedule:
    - cron: "17 5 * * *"

env:
  RCADM_ENDPOINT: https://s3.example.com
  # Each command signs in with the job's own token, for this audience.
  RCADM_GITHUB_AUDIENCE: rcadm

permissions:
  contents: read
  id-token: write

jobs:
  plan:
    # A fork's pull request gets no token.
    if: github.event_name == 'pull_request' && github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    permissions:
      contents: read
      id-token: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v5
        # This is a merge into the base branch, which is its first parent.
        with: {fetch-depth: 2}
      - uses: actions/setup-go@v6
        with: {go-version: stable, cache: false}
      - name: Install rcadm
        run: go install github.com/rcadm/rcadm/cmd/rcadm@latest
      - name: Show what would change, and who would gain
        run: |
          rcadm plan -f identity.yaml -o markdown > plan.md
          # This runner has no key files, so only the earlier manifest shows that a secret would go to a new place.
          base=$(mktemp -d)
          git worktree add --detach "$base" HEAD^
          if [ -e "$base/identity.yaml" ]; then
            printf '\nCompared with the base branch:\n\n' >> plan.md
            rcadm plan -f identity.yaml --against "$base/identity.yaml" -o markdown >> plan.md
          fi
          cat plan.md >> "$GITHUB_STEP_SUMMARY"
          gh pr comment "$PULL_REQUEST" --body-file plan.md --edit-last --create-if-none
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.number }}

  # After a merge this makes the change. On the schedule it undoes drift and renews the keys that are due.
  apply:
    if: github.event_name != 'pull_request'
    # A runner inside the cluster, so that kubectl needs no stored secret either.
    # Limit its group to this workflow at refs/heads/main. A pull request can ask for any runner that it may use.
    runs-on: {group: identity}
    concurrency: identity
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with: {go-version: stable, cache: false}
      - name: Install rcadm
        run: go install github.com/rcadm/rcadm/cmd/rcadm@latest
      - name: Apply
        run: |
          rcadm user list -q > existing
          rcadm service-account list --all -q >> existing
          rcadm apply -f identity.yaml
      - name: Hand new keys to their applications
        # Even a run that failed may have made a key, and its file is the only copy of the secret.
        if: always()
        run: |
          for secret in out/*.yaml; do
            if [ -e "$secret" ] && ! kubectl apply -f "$secret"; then
              # Nobody has a key or user that this run made. Once it is gone, the next run makes another.
              rcadm user list -q > present || true
              rcadm service-account list --all -q >> present || true
              grep -vxFf existing present > made || true
              # The manifest may give the access key any name in the Secret, so look for it among the values.
              for key in $(sed -n '/^stringData:/,$ s/^  [^:]*: //p' "$secret" | tr -d "\"'" | grep -xFf made); do
                rcadm service-account remove "$key" || rcadm user remove "$key" || true
              done
              failed=1
            fi
          done
          rm -rf out
          exit "${failed:-0}"

  audit:
    if: always() && github.event_name == 'schedule'
    needs: apply
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with: {go-version: stable, cache: false}
      - name: Install rcadm
        run: go install github.com/rcadm/rcadm/cmd/rcadm@latest
      - name: Audit
        run: rcadm audit --fail-on high --accepted accepted.yaml -o markdown >> "$GITHUB_STEP_SUMMARY"
