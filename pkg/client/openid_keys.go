package client

import (
	"maps"
	"slices"
	"time"

	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/iam"
)

// LeavesRightsOn reports whether its users' sessions and keys keep their rights there once it is stopped.
func (p Provider) LeavesRightsOn(server *backend.Server) bool {
	return server.Federation.RightsOutliveProvider(p.RolePolicies)
}

// AdmitsAlike reports whether two settings of a provider take the same tokens, and read the same claims of them.
func (p Provider) AdmitsAlike(other Provider) bool {
	return p.ConfigURL == other.ConfigURL && p.Issuer == other.Issuer && p.ClientID == other.ClientID &&
		slices.Equal(p.Claims, other.Claims) && p.PolicyPrefix == other.PolicyPrefix
}

// LeavesOldRights reports whether its users' sessions and keys would go on as before, although the provider becomes
// another that is enabled and gives other rights.
func (p Provider) LeavesOldRights(server *backend.Server, after Provider) bool {
	isSame := p.AdmitsAlike(after) && slices.Equal(p.RolePolicies, after.RolePolicies)
	return p.Status == iam.Enabled && after.Status == iam.Enabled && !isSame && p.LeavesRightsOn(server)
}

// OldRightsRemain says what follows from LeavesOldRights.
func (p Provider) OldRightsRemain() string {
	return "the sessions and keys that the users of the provider " + p.Name + " already have keep their old rights; " +
		"rcadm service-account list --all shows the keys"
}

// ProviderKeys is the working keys that would outlive an OpenID provider, by access key.
type ProviderKeys struct {
	// Own were made by the provider's users.
	Own []string
	// Doubtful record no provider, and may be those of another one's users.
	Doubtful []string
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
	for _, accessKey := range slices.Sorted(maps.Keys(s.ServiceAccounts)) {
		key, signIn := s.ServiceAccounts[accessKey], s.SignIns[accessKey]
		_, isLocal := s.Users[key.ParentUser]
		if isLocal || !iam.IsOpenIDUser(key.ParentUser) || signIn.RoleARN != "" || !Works(key, now) {
			continue
		}
		recorded := signIn.Claims["oidc_provider"]
		switch {
		case slices.Contains(recorded, stopped.Name):
			keys.Own = append(keys.Own, accessKey)
		case len(recorded) > 0:
		case slices.Contains(signIn.Claims["aud"], stopped.ClientID), stopped.LeavesRightsOn(server) && !hasRival:
			keys.Own = append(keys.Own, accessKey)
		case stopped.LeavesRightsOn(server):
			keys.Doubtful = append(keys.Doubtful, accessKey)
		}
	}
	return keys
}
