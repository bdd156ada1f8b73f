package iam

// Remedy names a way out of a failure that needs a different option. This package knows no flags, so an Error's Hint
// describes the remedy in general words, and a command line may replace the Hint with one that names its own flag.
type Remedy string

// The remedies. A comment says what the Error's Subject is, if it has one.
const (
	RemedyTrustCertificate Remedy = "trust-certificate"
	RemedyLongerTimeout    Remedy = "longer-timeout"
	RemedyWaitForServer    Remedy = "wait-for-server"
	RemedyCheckAddress     Remedy = "check-address"
	RemedyNameProduct      Remedy = "name-product"
	RemedyAllowCleartext   Remedy = "allow-cleartext"

	RemedyKeepExistingUser Remedy = "keep-existing-user"
	RemedyAdoptUser        Remedy = "adopt-user"
	RemedyFindIdentity     Remedy = "find-identity"
	RemedyDetachPolicy     Remedy = "detach-policy"    // the policy
	RemedyNameWrittenFor   Remedy = "name-written-for" // the server's product

	RemedyListKeys        Remedy = "list-keys"        // the user, if the name that was given is a user's
	RemedyRevokeSessions  Remedy = "revoke-sessions"  // the user
	RemedyRemoveStrayKey  Remedy = "remove-stray-key" // the access key
	RemedySetKeyPolicy    Remedy = "set-key-policy"   // the access key
	RemedyNarrowNewKey    Remedy = "narrow-new-key"   // the caller's user
	RemedySuccessorExpiry Remedy = "successor-expiry"

	RemedyNameIdentity Remedy = "name-identity"
	RemedyOmitSelf     Remedy = "omit-self"

	RemedyAllowUnknown         Remedy = "allow-unknown"
	RemedyAcceptNoSecondFactor Remedy = "accept-no-second-factor"
	RemedyNameSourceRoot       Remedy = "name-source-root"
	RemedyPrintSecrets         Remedy = "print-secrets"
	RemedySkipUnsupported      Remedy = "skip-unsupported" // another Remedy that would let more be copied, if there is one
	RemedyAcceptWider          Remedy = "accept-wider"
	RemedyDryRun               Remedy = "dry-run"

	RemedyRestartFirst  Remedy = "restart-first"
	RemedyRestartByHand Remedy = "restart-by-hand"
	RemedyGiveMFACode   Remedy = "give-mfa-code"
	RemedyNameRole      Remedy = "name-role"
	RemedyTestPlugin    Remedy = "test-plugin"
	RemedyTestSubject   Remedy = "test-subject"
	RemedyTestToken     Remedy = "test-token"

	RemedyTestSubjectAtStart   Remedy = "test-subject-at-start"
	RemedyProtectAddress       Remedy = "protect-address"
	RemedyChooseAddress        Remedy = "choose-address"
	RemedyChooseMetricsAddress Remedy = "choose-metrics-address"
	RemedyShareFolder          Remedy = "share-folder"
	RemedyNameReplica          Remedy = "name-replica"
	RemedyMakeSealingKey       Remedy = "make-sealing-key"
	RemedyGiveSealingKey       Remedy = "give-sealing-key"
	RemedyGiveRoot             Remedy = "give-root"
	RemedyGiveUpstreamKey      Remedy = "give-upstream-key"
)

// WithRemedy returns a copy of the error that carries a remedy. Call it after WithHint, which clears the remedy.
func (e *Error) WithRemedy(remedy Remedy, subject string) *Error {
	remedied := *e
	remedied.Remedy, remedied.Subject = remedy, subject
	return &remedied
}
