package kit

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/rcadm/rcadm/internal/shell"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/iam"
)

// WithFlagHint replaces the general hint of an error from pkg/ with one that names the flag to use.
func WithFlagHint(err error) error {
	failure := iam.AsError(err)
	if failure.Remedy == iam.RemedySuccessorExpiry {
		// The general hint also says why the expiry will not do, so it stays.
		return failure.WithHint("%s Use --expiry for that.", failure.Hint)
	}
	hint := FlagHint(failure.Remedy, failure.Subject)
	if hint == "" {
		return err
	}
	return failure.WithHint("%s", hint)
}

// FlagHint returns a remedy in terms of flags and commands, or "" if it has no such form.
func FlagHint(remedy iam.Remedy, subject string) string {
	return cmp.Or(
		connectionFlagHint(remedy),
		identityFlagHint(remedy, subject),
		applyFlagHint(remedy, subject),
		signInFlagHint(remedy),
		serverFlagHint(remedy),
	)
}

// connectionFlagHint covers reaching a server.
func connectionFlagHint(remedy iam.Remedy) string {
	switch remedy {
	case iam.RemedyTrustCertificate:
		return "Pass the issuer's certificate with --ca-file, and use the host name that the certificate holds."
	case iam.RemedyLongerTimeout:
		return "Try again, or allow longer with --timeout."
	case iam.RemedyWaitForServer:
		return "Wait for it with: rcadm ready --wait 30s"
	case iam.RemedyCheckAddress:
		return "Check the address, or wait for the server with: rcadm ready --wait 30s"
	case iam.RemedyNameProduct:
		return "If a proxy stands in between, let /minio/admin through, or name the server with --dialect."
	case iam.RemedyAllowCleartext:
		return "Use https or an SSH tunnel, or pass --allow-cleartext if the network is yours alone."
	default:
		return ""
	}
}

// identityFlagHint covers users, keys and policies.
func identityFlagHint(remedy iam.Remedy, subject string) string {
	switch remedy {
	case iam.RemedyKeepExistingUser:
		return "Give a secret to replace its secret, or pass --if-not-exists to leave it alone."
	case iam.RemedyAdoptUser:
		return "Choose another name, or pass --adopt to add the grants and a key to that user."
	case iam.RemedyFindIdentity:
		return "Give a user's name or an access key. " +
			"See them with: rcadm user list, and rcadm service-account list --all"
	case iam.RemedyDetachPolicy:
		return fmt.Sprintf("Detach it first with: %s (or --group GROUP)",
			shell.CommandOn("policy detach", subject, "--user", "USER"))
	case iam.RemedyNameWrittenFor:
		copied := backend.Unversioned(backend.Product(subject)).UsualSource()
		return fmt.Sprintf("To keep it, name the server that was copied, as in --written-for %s. "+
			"If you mean to drop it, pass --written-for %s.", copied, subject)
	case iam.RemedyListKeys:
		if subject != "" {
			return "That is a user. See its keys with: rcadm service-account list --user " + shell.Quote(subject)
		}
		return "Give the access key, not a name. See a user's keys with: rcadm service-account list --user USER"
	case iam.RemedyRevokeSessions:
		return "End all of that user's sessions with: rcadm sts revoke --user " + shell.Quote(subject)
	case iam.RemedyRemoveStrayKey:
		return "The key may exist. Remove it with: " + shell.CommandOn("service-account remove", subject, "--if-exists")
	case iam.RemedySetKeyPolicy:
		return fmt.Sprintf("Give it a policy with: %s (or --inherit-policy)",
			shell.CommandOn("service-account update", subject, "--policy", "FILE"))
	case iam.RemedyNarrowNewKey:
		return fmt.Sprintf("Give the key a --policy within the caller's own, or sign in as %s.", subject)
	case iam.RemedyNameIdentity:
		return "Name a user or key with --as."
	case iam.RemedyOmitSelf:
		return "Leave out --self."
	case iam.RemedyAllowUnknown:
		return `If a manifest is for another kind of server, say so, as in "writtenFor: minio". ` +
			"If the server knows an action or condition key that rcadm does not, pass --allow-unknown."
	default:
		return ""
	}
}

// applyFlagHint covers applying a manifest, copying a server and changing its settings.
func applyFlagHint(remedy iam.Remedy, subject string) string {
	switch remedy {
	case iam.RemedyAcceptNoSecondFactor:
		return "Enrol them on the target first, if it is RustFS, or pass --accept-wider to copy them all the same."
	case iam.RemedyNameSourceRoot:
		return "If those keys are root's, name the source's root with --root."
	case iam.RemedySkipUnsupported:
		hint := "Change these at the source, or pass --skip-unsupported to copy the rest."
		return strings.TrimSpace(hint + " " + FlagHint(iam.Remedy(subject), ""))
	case iam.RemedyPrintSecrets:
		return `Give each such key a "write" in the manifest, or have its secret printed: on a terminal, ` +
			"or with --json (or a --jq that keeps .secrets) and a stdout that is not discarded."
	case iam.RemedyAcceptWider:
		return "Change the policies at the source, or pass --accept-wider to copy all the same."
	case iam.RemedyDryRun:
		return "See how with --dry-run."
	case iam.RemedyRestartFirst:
		return "Apply the setting alone, restart the server, and apply the edits. On MinIO, --restart does all that."
	case iam.RemedyRestartByHand:
		return "Leave out --restart, and restart it through whatever runs it."
	default:
		return ""
	}
}

// signInFlagHint covers signing in and setting up its providers.
func signInFlagHint(remedy iam.Remedy) string {
	switch remedy {
	case iam.RemedyGiveMFACode:
		return "Pass the current code, or a recovery code, with --mfa-code."
	case iam.RemedyNameRole:
		return "Pass --role-arn. An administrator sees it with: rcadm plugin info"
	case iam.RemedyTestPlugin:
		return "Try the plugin with: rcadm plugin-test URL --token-file FILE"
	case iam.RemedyTestToken:
		return "See why with: rcadm oidc test --token-file FILE"
	case iam.RemedyTestSubject:
		return "Give each Allow of a role policy a condition on jwt:sub, such as StringLike repo:OWNER/NAME:*. " +
			"If everybody is meant, pass --any-subject."
	default:
		return ""
	}
}
