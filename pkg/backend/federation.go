package backend

// FederationTraits is how a server signs in the users of an identity plugin or an OpenID provider.
type FederationTraits struct {
	// Plugin means that the server can have an identity plugin.
	Plugin bool
	// Directory means that the server can take its users and groups from an LDAP directory.
	Directory bool
	// PluginTokenInQuery means that AssumeRoleWithCustomToken reads its parameters from the query only.
	PluginTokenInQuery bool
	// PluginIgnoresPolicy means that AssumeRoleWithCustomToken ignores a session policy, and issues the whole role.
	PluginIgnoresPolicy bool

	// ChecksSubjects means that the server refuses a public issuer's strangers itself, and so must be told
	// when a provider accepts any subject.
	ChecksSubjects bool

	// NeedsRoleARN means that a sign-in must name its role. Other servers find the role from the token.
	NeedsRoleARN bool
	// DeletesRolePolicies means that a policy can be deleted while a role holds it.
	DeletesRolePolicies bool
	// KeepsClaimedRights means that sessions and keys keep the policies that a provider's claims gave them, after that
	// provider has been removed or changed. KeepsRoleRights means the same of a provider's role.
	KeepsClaimedRights, KeepsRoleRights bool
	// LatestSignInDecides means that all of a person's sessions and keys have the policies that the claims of the latest
	// sign-in named, while each is shown those of its own.
	LatestSignInDecides bool
	// SkipsMissingRolePolicies means that a role still signs users in while only some of its policies exist.
	SkipsMissingRolePolicies bool

	// OneProviderPerIssuer means that a token's provider is chosen by its issuer alone.
	OneProviderPerIssuer bool
	// RefusesPrivateProviders means that no request can add a provider at localhost or a private IP address.
	RefusesPrivateProviders bool
	// HidesWorkloadIssuers means that an issuer without a log-in page, such as Kubernetes, works if its provider
	// is hidden from the web console, and only then.
	HidesWorkloadIssuers bool
	// IgnoresIssuer means that a token's issuer is never checked.
	IgnoresIssuer bool
	// SharesProviderKeys means that a token which any provider has signed serves for the audience and role of another.
	SharesProviderKeys bool
	// ClientSecretSignsTokens means that a token is also accepted if it is signed with a provider's client secret.
	ClientSecretSignsTokens bool
	// IgnoresOtherAudiences means that a token may name any audiences beside the client id.
	IgnoresOtherAudiences bool
	// AcceptsAuthorizedParty means that the client id may stand in the claim azp instead of aud.
	AcceptsAuthorizedParty bool

	// OneClaim means that a provider reads policy names from one claim only.
	OneClaim bool
	// PrefixesClaimName means that claim_prefix goes before the claim's name, not before each of its values.
	PrefixesClaimName bool
	// ReadsNamesAsPaths means that a policy's name in a claim is cleaned as a path is.
	ReadsNamesAsPaths bool
	// FoldsClaimCase means that a claim is also found under a name that differs only in letter case.
	FoldsClaimCase bool
	// SplitsClaimItems means that each string in a claim's list is split at its commas.
	SplitsClaimItems bool
	// MayRefuseUnknownPolicies means that a token can be refused because one name in its claims is not a policy.
	MayRefuseUnknownPolicies bool
	// RefusesUnknownPolicies means that such a token is always refused, unless it names one of the server's groups.
	RefusesUnknownPolicies bool
	// NeedsEveryClaimedPolicy means that a session or key is refused everything while a policy of its sign-in is missing.
	NeedsEveryClaimedPolicy bool
	// ListsOpenIDKeysApart means that a route of its own, which later releases have, lists the keys of OpenID users.
	ListsOpenIDKeysApart bool
	// HashesSubjectWithLengths means that an OpenID user is named by a hash of its subject and its issuer,
	// each after its length.
	HashesSubjectWithLengths bool
}

func (t *FederationTraits) keepGuardsOf(other FederationTraits) {
	t.PluginIgnoresPolicy = t.PluginIgnoresPolicy || other.PluginIgnoresPolicy
	t.DeletesRolePolicies = t.DeletesRolePolicies || other.DeletesRolePolicies
	t.OneProviderPerIssuer = t.OneProviderPerIssuer || other.OneProviderPerIssuer
	t.MayRefuseUnknownPolicies = t.MayRefuseUnknownPolicies || other.MayRefuseUnknownPolicies
}

// RightsOutliveProvider reports whether sessions and keys keep their rights without a provider with these role policies.
func (t *FederationTraits) RightsOutliveProvider(rolePolicies []string) bool {
	return t.KeepsRoleRights || t.KeepsClaimedRights && len(rolePolicies) == 0
}

func refuseUnknownPolicies(t *Traits) { t.Federation.RefusesUnknownPolicies = true }

func needEveryClaimedPolicy(t *Traits) { t.Federation.NeedsEveryClaimedPolicy = true }

func refusePrivateProviders(t *Traits) { t.Federation.RefusesPrivateProviders = true }
