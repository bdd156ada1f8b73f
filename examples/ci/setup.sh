#!/bin/sh
# Lets the CI jobs of one repository sign in without a stored secret. An administrator runs it once:
#
#   sh setup.sh github acme/storage
#   sh setup.sh gitlab acme/storage [https://gitlab.example.com]
#
# Jobs on the main branch may change identity, so protect that branch. Pull requests may only read it.
# Then restart MinIO or RustFS. The new role is an admin, so tell the audit that this is meant, and commit its file:
#
#   rcadm audit accept admin ROLE --reason "CI applies identity.yaml" --accepted accepted.yaml
set -eu

system=${1:?give github or gitlab} repository=${2:?give OWNER/REPOSITORY}
case $repository in *[!A-Za-z0-9._/@-]*)
  echo "$repository is not the name of a repository" >&2
  exit 2
esac

case $system in
github)
  issuer=${3:-https://token.actions.githubusercontent.com}
  main="repo:$repository:ref:refs/heads/main"
  review="repo:$repository:pull_request"
  ;;
gitlab)
  issuer=${3:-https://gitlab.com}
  main="project_path:$repository:ref_type:branch:ref:main"
  # The subject of a merge request's job names its source branch.
  review="project_path:$repository:ref_type:branch:ref:*"
  ;;
*)
  echo "give github or gitlab" >&2
  exit 2
  ;;
esac

# A second run replaces what the first made.
subjects='[.. | strings | select(test("^(repo|project_path):"))] | unique | join(" ")'
if earlier=$(rcadm policy info "$system-apply" --jq "$subjects" 2>/dev/null) && [ "$earlier" != "$main" ]; then
  echo "$system-apply serves $earlier; for another repository, edit it and $system-plan by hand" >&2
  exit 6
fi
earlier=$(rcadm oidc list --jq ".[] | select(.name == \"$system\") | .configUrl")
earlier=${earlier%/.well-known/*}
if [ -n "$earlier" ] && [ "$earlier" != "${issuer%/}" ]; then
  echo "the provider $system trusts $earlier; to trust $issuer instead, remove it first" >&2
  exit 6
fi

dialect=$(rcadm whoami --jq .dialect)
other=$(rcadm oidc list --jq ".[] | select(.name != \"$system\" and .clientId == \"rcadm\") | .name")
if [ "$dialect" = minio ] && [ -n "$other" ]; then
  echo "MinIO takes one provider for the audience rcadm, which $other has; set up $system by hand with another" >&2
  exit 6
fi

# On MinIO a request header can stand in for the subject in a condition. This holds only for the token's own.
# shellcheck disable=SC2016 # The server fills in the variable.
pin=', "ForAllValues:StringEquals": {"jwt:sub": "${jwt:sub}"}'
# MinIO also lets every session make keys for itself, which outlive the job, unless a statement denies it.
# The second one is for a request with that header.
# shellcheck disable=SC2016
no_keys=',
    {
      "Effect": "Deny",
      "Action": "admin:CreateServiceAccount",
      "Condition": {"StringNotEquals": {"jwt:sub": "'$main'"}}
    },
    {
      "Effect": "Deny",
      "Action": "admin:CreateServiceAccount",
      "Condition": {"ForAllValues:StringNotEquals": {"jwt:sub": "${jwt:sub}"}}
    }'
# RustFS has neither of those faults, nor the variable.
if [ "$dialect" = rustfs ]; then pin='' no_keys=''; fi

# It lacks admin:ExportIAM, which shows every secret, and admin:ConfigUpdate, which is full control.
rcadm policy create "$system-plan" - <<EOF
{
  "Version": "2012-10-17",
  "Statement": [
    {
      "Effect": "Allow",
      "Action": [
        "admin:ServerInfo", "admin:ListUsers", "admin:GetUser", "admin:ListGroups", "admin:GetGroup",
        "admin:ListUserPolicies", "admin:GetPolicy", "admin:ListServiceAccounts"
      ],
      "Condition": {"StringLike": {"jwt:sub": "$review"}$pin}
    },
    {
      "Effect": "Allow",
      "Action": [
        "s3:ListAllMyBuckets", "s3:GetBucketLocation", "s3:GetBucketPolicy", "s3:GetBucketVersioning",
        "s3:GetBucketObjectLockConfiguration"
      ],
      "Resource": "arn:aws:s3:::*",
      "Condition": {"StringLike": {"jwt:sub": "$review"}$pin}
    }$no_keys
  ]
}
EOF

rcadm policy create "$system-apply" - <<EOF
{
  "Version": "2012-10-17",
  "Statement": [
    {
      "Effect": "Allow",
      "Action": "admin:*",
      "Condition": {"StringEquals": {"jwt:sub": "$main"}$pin}
    },
    {
      "Effect": "Allow",
      "Action": "s3:*",
      "Resource": "arn:aws:s3:::*",
      "Condition": {"StringEquals": {"jwt:sub": "$main"}$pin}
    }
  ]
}
EOF

# RustFS takes one provider for each issuer, so one role holds both policies, and the subject selects between them.
rcadm oidc set "$system" --config-url "$issuer" --client-id rcadm --role-policy "$system-plan,$system-apply"
