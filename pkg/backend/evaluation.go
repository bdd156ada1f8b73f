package backend

// EvaluationTraits is how a server reads the policies that it has accepted.
type EvaluationTraits struct {
	// StarAction is what the action "*" covers.
	StarAction StarAction
	// NotActionAllowsOnlyS3 means that an Allow with NotAction grants no admin, STS or KMS action.
	NotActionAllowsOnlyS3 bool
	// GrantedOnlyByName are the actions that an Allow must spell out: no wildcard or NotAction grants them.
	GrantedOnlyByName Words
	// GrantedOnlyWithoutResource are the actions that an Allow does not grant if it has any resource.
	GrantedOnlyWithoutResource Words
	// AdminActionsWithResource are the admin actions for which it does not ignore a statement's resource.
	AdminActionsWithResource Words
	// Paths is how it compares a resource with the bucket and key of a request.
	Paths PathMatching
	// FailsClosed means that an attached policy that does not exist refuses every request, and that a Deny without
	// a resource covers all. Otherwise both are skipped.
	FailsClosed bool

	// LiteralVariables means that a variable's value is only ever text, and that one without a value matches nothing.
	// Otherwise a user named "*" gets everyone's folder, and an unset variable stays as text that a request can spell.
	LiteralVariables bool
	// VariablesFromAccount means that variables are worked out from the account and are not condition keys:
	// ${aws:userid} has no value for a user, and ${aws:SecureTransport} is always false.
	VariablesFromAccount bool

	// KeysShareNamespace means that it drops the prefix of an identity key, so that ldap:username is aws:username.
	// Then aws:groups is an identity provider's groups claim, and never the server's own groups.
	KeysShareNamespace bool
	// Spoofing is the condition keys to which a request's headers and query can give a value.
	Spoofing Spoofing
	// RootKeysAreAccount means that aws:principaltype is Account for root's keys and sessions too.
	RootKeysAreAccount bool
	// EmptyWhenAbsent are the condition keys that hold one empty string when the request lacks them.
	EmptyWhenAbsent Words
	// NeverSet are the condition keys that it accepts and gives no value.
	NeverSet Words
	// DroppedClaims are the condition keys of the claims that a session does not take over from its token.
	DroppedClaims Words
	// SessionIssuer, unless empty, is the jwt:iss of every OpenID session, whoever issued its token.
	SessionIssuer string
	// StoredTagsOnlyIn, unless empty, are the only calls in which s3:ExistingObjectTag holds the object's tags.
	// In any other, a copy of the object included, it holds those that the request sets.
	StoredTagsOnlyIn Words
	// OnlyS3SeesTLS means that aws:SecureTransport is false for every admin and STS call.
	OnlyS3SeesTLS bool
	// NullVersionHidesTags means that it cannot read the tags of the version "null",
	// and so refuses a request for that version if a statement about it tests them.
	NullVersionHidesTags bool

	// SwapsNegatedSets means that it swaps ForAnyValue and ForAllValues on a negated operator.
	SwapsNegatedSets bool
	// ReversesDates means that it evaluates DateLessThan as DateGreaterThan, and so on.
	ReversesDates bool
	// GreaterIfExistsAdmitsEqual means that NumericGreaterThanIfExists also holds for an equal number.
	GreaterIfExistsAdmitsEqual bool
	// BinaryValuesAreEncoded means that BinaryEquals expects base64 in the request too, and ignores a quantifier.
	BinaryValuesAreEncoded bool
	// TestsKeysTogether means that several keys under an IfExists or address operator are not tested one by one.
	TestsKeysTogether bool
	// BareIPv6IsNetwork means that it reads an IPv6 address without a prefix length as a /32 network.
	BareIPv6IsNetwork bool

	// ExternalAuthorizer means that it can hand decisions to a plugin.
	ExternalAuthorizer bool
	// ClaimsNameGroups means that an OpenID user whose token names local groups gets their policies, if they have any,
	// in place of those that its claims name or its role holds.
	ClaimsNameGroups bool
}

// StarAction is a meaning of the action "*".
type StarAction uint8

const (
	// StarAllowsS3DeniesAll covers the S3 actions in an Allow, and every action in a Deny.
	StarAllowsS3DeniesAll StarAction = iota
	// StarIsS3 is another spelling of "s3:*", and is stored as that.
	StarIsS3
	// StarIgnoresResource covers every action, whatever the statement's resource. It must stand alone.
	StarIgnoresResource
)

// PathMatching is a way to compare a resource with "bucket/key", which is "bucket/" for a call on the bucket itself.
type PathMatching uint8

const (
	// PathBothWays needs an Allow to match the path both as sent and cleaned, and a Deny to match either.
	PathBothWays PathMatching = iota
	// PathAsSent matches the path as it is, so BUCKET/* also covers the bucket itself.
	PathAsSent
	// PathCleaned matches the path after cleaning it like a file's, which drops a final slash.
	PathCleaned
)

const requestTagKeys = " s3:RequestObjectTag s3:RequestObjectTagKeys"

const durationKeys = "sts:DurationSeconds svc:DurationSeconds"

func minioEvaluation() EvaluationTraits {
	return EvaluationTraits{
		StarAction:         StarIgnoresResource,
		Paths:              PathAsSent,
		KeysShareNamespace: true,
		Spoofing:           SpoofsEveryKey,
		RootKeysAreAccount: true,
		EmptyWhenAbsent:    "aws:Referer aws:UserAgent s3:versionid",
		SwapsNegatedSets:   true,
		BareIPv6IsNetwork:  true,
		ExternalAuthorizer: true,
		StoredTagsOnlyIn: `s3:GetObject s3:GetObjectVersion s3:GetObjectTagging s3:GetObjectVersionTagging
			s3:DeleteObjectTagging s3:DeleteObjectVersionTagging`,
	}
}

func rustfsEvaluation() EvaluationTraits {
	return EvaluationTraits{
		StarAction:                 StarIsS3,
		AdminActionsWithResource:   TableActions,
		Paths:                      PathCleaned,
		VariablesFromAccount:       true,
		KeysShareNamespace:         true,
		Spoofing:                   SpoofsListingKeys,
		NeverSet:                   durationKeys + requestTagKeys,
		OnlyS3SeesTLS:              true,
		NullVersionHidesTags:       true,
		SwapsNegatedSets:           true,
		ReversesDates:              true,
		GreaterIfExistsAdmitsEqual: true,
		BinaryValuesAreEncoded:     true,
		TestsKeysTogether:          true,
		BareIPv6IsNetwork:          true,
		ExternalAuthorizer:         true,
		ClaimsNameGroups:           true,
		SessionIssuer:              "rustfs-oidc",
		DroppedClaims: `jwt:aud jwt:jti jwt:name jwt:upn jwt:given_name jwt:family_name jwt:middle_name jwt:nickname
			jwt:profile jwt:picture jwt:website jwt:gender jwt:birthdate jwt:phone_number jwt:address jwt:scope
			jwt:client_id`,
	}
}

func bundledEvaluation() EvaluationTraits {
	return EvaluationTraits{NotActionAllowsOnlyS3: true, FailsClosed: true, LiteralVariables: true}
}
