# Copy this to .gitlab-ci.yml, set RCADM_ENDPOINT, and run ../setup.sh once against the server.
# Add a daily pipeline schedule for the branch main.
# It needs GitLab 18.2.2: before that, a fork's merge request could get the token of this project's main.
stages: [plan, apply, audit]

variables:
  RCADM_ENDPOINT: https://s3.example.com

default:
  image: golang:1.26
  # "rcadm sts web-identity" trades this token for a session, and runs the command after -- with it.
  id_tokens:
    RCADM_TOKEN: {aud: rcadm}
  before_script:
    - go install github.com/rcadm/rcadm/cmd/rcadm@latest

plan:
  stage: plan
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables: {GIT_DEPTH: "0"}
  script:
    - rcadm sts web-identity -- rcadm plan -f identity.yaml -o markdown > plan.md
    # This runner has no key files, so only the earlier manifest shows that a secret would go to a new place.
    - base=$(mktemp -d)
    - git worktree add --detach "$base" "$CI_MERGE_REQUEST_DIFF_BASE_SHA"
    - |
      if [ -e "$base/identity.yaml" ]; then
        printf '\nCompared with the target branch:\n\n' >> plan.md
        rcadm plan -f identity.yaml --against "$base/identity.yaml" -o markdown >> plan.md
      fi
    - cat plan.md
  artifacts:
    expose_as: Access changes
    paths: [plan.md]

# After a merge this makes the change. On the schedule it undoes drift and renews the keys that are due.
apply:
  stage: apply
  rules:
    - if: $CI_COMMIT_BRANCH == "main"
  resource_group: identity
  # A runner inside the cluster that provides kubectl, so that it needs no stored secret either.
  # Mark it as protected. A merge request can ask for any other runner by its tag.
  tags: [cluster]
  script:
    - rcadm sts web-identity -- rcadm user list -q > existing
    - rcadm sts web-identity -- rcadm service-account list --all -q >> existing
    - rcadm sts web-identity -- rcadm apply -f identity.yaml || failed=$?
    # Even a run that failed may have made a key, and its file is the only copy of the secret.
    - |
      for secret in out/*.yaml; do
        if [ -e "$secret" ] && ! kubectl apply -f "$secret"; then
          # Nobody has a key or user that this run made. Once it is gone, the next run makes another.
          rcadm sts web-identity -- rcadm user list -q > present || true
          rcadm sts web-identity -- rcadm service-account list --all -q >> present || true
          grep -vxFf existing present > made || true
          # The manifest may give the access key any name in the Secret, so look for it among the values.
          for key in $(sed -n '/^stringData:/,$ s/^  [^:]*: //p' "$secret" | tr -d "\"'" | grep -xFf made); do
            rcadm sts web-identity -- rcadm service-account remove "$key" ||
              rcadm sts web-identity -- rcadm user remove "$key" || true
          done
          failed=1
        fi
      done
    - rm -rf out
    - exit "${failed:-0}"

audit:
  stage: audit
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" && $CI_COMMIT_BRANCH == "main"
      when: always
  script:
    - rcadm sts web-identity -- rcadm audit --fail-on high --accepted accepted.yaml -o html > audit.html
  artifacts:
    when: always
    access: developer
    paths: [audit.html]
