package client

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/iam"
)

// LeavesRightsOn reports whether its users' sessions and keys keep their rights there once it is stopped.
func (p Provider) LeavesRightsOn(server *backend.Server) bool {
	return server.Federation.RightsOutliveProvider(p.RolePolicies)
}

// EffectOfChange returns a warning if a change of the provider ends its users' sessions and keys, or leaves them
// their old rights. For a removal, after is the zero value. Keys that outlive a removal are left to KeysThatOutlive.
func (p Provider) EffectOfChange(server *backend.Server, after Provider) string {
	whose := "the sessions and keys of the users of the provider " + p.Name
	admitsAlike := p.ConfigURL == after.ConfigURL && p.Issuer == after.Issuer && p.ClientID == after.ClientID &&
		slices.Equal(p.Claims, after.Claims) && p.PolicyPrefix == after.PolicyPrefix
	goesOn := after.Status == iam.Enabled
	switch {
	case p.Status != iam.Enabled:
	case !server.Federation.KeepsClaimedRights && (!goesOn || !admitsAlike):
		return whose + " end with this change"
	case goesOn && p.LeavesRightsOn(server) && (!admitsAlike || !slices.Equal(p.RolePolicies, after.RolePolicies)):
		return whose + " keep their old rights; rcadm service-account list --all shows the keys"
	case p.ClientID == after.ClientID && len(p.RolePolicies) > 0 && after.MayInheritRole(server, p):
		return "the sessions of the provider " + p.Name + " at its old address get the role's policies until they " +
			"expire, as do any keys that only the export shows; another client ID ends them all"
	}
	return ""
}

// ProviderKeys is the working keys that would outlive an OpenID provider, by access key.
type ProviderKeys struct {
	// Own were made by the provider's users.
	Own []string
	// Doubtful record no provider, and may be those of another one's users.
	Doubtful []string
	// Unseen, unless empty, says why there may be more.
	Unseen string
}

// KeysThatOutlive returns the keys that keep their rights once one of these providers is stopped. A provider with
// a role has such keys too, if it read claims earlier.
func (s Snapshot) KeysThatOutlive(
	server *backend.Server, stopped Provider, providers []Provider, now time.Time,
) ProviderKeys {
	hasRival := slices.ContainsFunc(providers, func(other Provider) bool {
		// Only the export tells a role's keys from the others.
		return other.Name != stopped.Name && (!s.Exported || other.LeavesRightsOn(server))
	})
	var keys ProviderKeys
	hasRole := !stopped.LeavesRightsOn(server)
	switch {
	case hasRole && !s.Exported:
		return ProviderKeys{Unseen: "if it ever read claims, only the server's export shows the keys of that time"}
	case !s.HasEveryKey:
		keys.Unseen = "only the server's export shows them all"
	}
	for _, accessKey := range slices.Sorted(maps.Keys(s.ServiceAccounts)) {
		key, signIn := s.ServiceAccounts[accessKey], s.SignIns[accessKey]
		_, isLocal := s.Users[key.ParentUser]
		if isLocal || !iam.IsOpenIDUser(key.ParentUser) || signIn.RoleARN != "" || !Works(key, now) {
			continue
		}
		recorded := signIn.Claims["oidc_provider"]
		isFor := func(provider Provider) bool { return slices.Contains(signIn.Claims["aud"], provider.ClientID) }
		switch {
		case slices.Contains(recorded, stopped.Name):
			keys.Own = append(keys.Own, accessKey)
		case len(recorded) > 0:
		case isFor(stopped), !hasRole && !hasRival:
			keys.Own = append(keys.Own, accessKey)
		case !hasRole, !slices.ContainsFunc(providers, isFor):
			keys.Doubtful = append(keys.Doubtful, accessKey)
		}
	}
	return keys
}

// MayInheritRole reports whether a provider that takes the place of another, or of the zero value, may serve the
// credentials of an earlier issuer. MinIO knows a role by its client ID alone.
func (p Provider) MayInheritRole(server *backend.Server, before Provider) bool {
	looksRoleUp := server.Federation.KeepsClaimedRights && !p.LeavesRightsOn(server)
	return looksRoleUp && p.Status == iam.Enabled && p.ConfigURL != before.ConfigURL
}

// KeysOfFormerIssuers returns the working keys that a provider's role would serve, although another issuer vouched for
// their users. discover is called only if that depends on which issuer the provider's address names.
func (s Snapshot) KeysOfFormerIssuers(provider Provider, discover func() Issuers, now time.Time) []string {
	var keys []string
	for _, accessKey := range slices.Sorted(maps.Keys(s.SignIns)) {
		signIn := s.SignIns[accessKey]
		hasRole := strings.HasSuffix(signIn.RoleARN, "/"+iam.RoleIDFor(provider.ClientID))
		if hasRole && Works(s.ServiceAccounts[accessKey], now) &&
			!slices.ContainsFunc(signIn.Claims["iss"], provider.Issues) &&
			!slices.ContainsFunc(signIn.Claims["iss"], discover().Named(provider.OpenIDProvider).Issues) {
			keys = append(keys, accessKey)
		}
	}
	return keys
}

// DescribeRemainingSessions says what is left of a provider that is stopped while its users' rights remain.
func DescribeRemainingSessions(provider string) string {
	return "the sessions of the users of the provider " + provider + " work until they expire, and can make keys"
}
