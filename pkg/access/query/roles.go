package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/rcadm/rcadm/internal/parallel"
	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/manifest"
)

// RoleSettings is the identity plugin and the OpenID providers of a server.
type RoleSettings struct {
	// Plugin is nil if there is none.
	Plugin    *client.Plugin
	Providers []client.Provider
	// RestartRequired means that these are the stored providers, and that the server still runs with others.
	RestartRequired bool
}

// RoleSettingsOf returns the settings that a manifest would give a new server, without their secrets.
func RoleSettingsOf(described *manifest.Manifest, server *backend.Server) RoleSettings {
	var settings RoleSettings
	for _, name := range slices.Sorted(maps.Keys(described.Providers)) {
		provider := client.ProviderOn(server, "", described.Providers[name].Setting)
		settings.Providers = append(settings.Providers, provider)
	}
	if described.Plugin != nil {
		settings.Plugin = &client.Plugin{Config: described.Plugin.Setting, ARN: described.Plugin.Setting.RoleARN("")}
	}
	return settings
}

// FetchRoleSettings reads them. With an error it returns those that it could read.
func FetchRoleSettings(ctx context.Context, admin *client.Client) (RoleSettings, error) {
	var f RoleSettings
	err := parallel.All(
		func() error {
			plugin, err := admin.Plugin(ctx)
			if errors.Is(err, iam.NotFound) || errors.Is(err, iam.Unsupported) {
				return nil
			}
			if err == nil {
				f.Plugin = &plugin
			}
			return err
		},
		func() (err error) { f.Providers, f.RestartRequired, err = admin.Providers(ctx); return err },
	)
	return f, err
}

// Roles returns every way in which the settings give policies to a user from outside.
func (f RoleSettings) Roles(snapshot *access.Snapshot) []access.Role {
	var roles []access.Role
	if f.Plugin != nil {
		roles = append(roles, access.Role{
			Name: f.Plugin.ARN, Policies: f.Plugin.RolePolicies, UserPrefix: iam.PluginUserPrefix,
			Admits: []string{usersOf(f.Plugin.URL)},
		})
	}
	for _, provider := range f.Providers {
		if provider.Status != iam.Enabled {
			continue
		}
		groupRoles := GroupRoles(snapshot.State, provider)
		for _, role := range slices.Concat(ownRoles(snapshot.State, provider, groupRoles), groupRoles) {
			role.Provider, role.Admits = provider.Name, tokensOf(provider)
			if role.Name == provider.ARN && f.sharesARN(provider) {
				role.Name += "@" + provider.Name
			}
			roles = append(roles, role)
		}
	}
	return roles
}

// sharesARN reports whether another provider's role goes by the same ARN, which follows from the client ID alone.
func (f RoleSettings) sharesARN(provider client.Provider) bool {
	return slices.ContainsFunc(f.Providers, func(other client.Provider) bool {
		return other.Name != provider.Name && other.Status == iam.Enabled && other.ARN == provider.ARN
	})
}

// usersOf gives all but the host of a plugin's URL as a digest, since its path or query may hold a secret.
func usersOf(pluginURL string) string {
	words := "users of the plugin " + iam.RoleIDFor(pluginURL)
	if address, err := url.Parse(pluginURL); err == nil {
		words += " at " + address.Host
	}
	return words
}

func tokensOf(provider client.Provider) []string {
	issuer, _, _ := strings.Cut(provider.DiscoveryURL(), iam.DiscoveryPath)
	if provider.Issuer != "" && provider.Issuer != issuer {
		issuer = provider.Issuer + " at " + issuer
	}
	var phrases []string
	for _, audience := range iam.NameSet(provider.OtherAudiences, []string{provider.ClientID}) {
		phrases = append(phrases, "tokens of "+issuer+" for "+audience)
	}
	return phrases
}

// ownRoles returns a provider's role, or else one for each value of its claims that selects a policy.
// It leaves out a value that is also one of the groupRoles, since the group takes precedence.
func ownRoles(state *iam.State, provider client.Provider, groupRoles []access.Role) []access.Role {
	if len(provider.RolePolicies) > 0 {
		return []access.Role{{
			Name: cmp.Or(provider.ARN, provider.Name), Policies: provider.RolePolicies,
			UserPrefix: iam.OpenIDUserPrefix + provider.Name + ":",
		}}
	}
	takenByGroup := map[string]bool{}
	for _, role := range groupRoles {
		takenByGroup[role.Name] = true
	}
	var roles []access.Role
	for _, name := range slices.Sorted(maps.Keys(state.Policies)) {
		value, reachable := strings.CutPrefix(name, provider.PolicyPrefix)
		role := claimRole(provider.Name, provider.Claims, value, []string{name})
		if reachable && !takenByGroup[role.Name] {
			roles = append(roles, role)
		}
	}
	return roles
}

// GroupRoles returns a role for each of the server's own groups whose policies a provider's token can get by naming it.
// The role's ClaimValue is the group.
func GroupRoles(state *iam.State, provider client.Provider) []access.Role {
	if len(provider.GroupClaims) == 0 {
		return nil
	}
	var roles []access.Role
	for _, name := range slices.Sorted(maps.Keys(state.Groups)) {
		group := state.Groups[name]
		if group.Status == iam.Enabled && len(group.Policies) > 0 {
			roles = append(roles, claimRole(provider.Name, provider.GroupClaims, name, group.Policies))
		}
	}
	return roles
}

func claimRole(provider string, claims []string, value string, policies []string) access.Role {
	claim := strings.Join(claims, "|")
	name := fmt.Sprintf("%s:%s=%s", provider, claim, value)
	return access.Role{Name: name, Policies: policies, Claim: claim, ClaimValue: value}
}

// mayBeClaimRole reports whether a name has the form that claimRole gives.
func mayBeClaimRole(name string) bool {
	_, claim, hasProvider := strings.Cut(name, ":")
	return hasProvider && strings.Contains(claim, "=")
}

// NamesPolicies reports whether some provider's tokens name their own policies, in any combination.
func (f RoleSettings) NamesPolicies() bool {
	return slices.ContainsFunc(f.Providers, func(provider client.Provider) bool {
		return provider.Status == iam.Enabled && len(provider.RolePolicies) == 0
	})
}

// NamesGroups reports whether some provider's tokens can get the policies of the server's own groups.
func (f RoleSettings) NamesGroups() bool {
	return slices.ContainsFunc(f.Providers, func(provider client.Provider) bool {
		return provider.Status == iam.Enabled && len(provider.GroupClaims) > 0
	})
}
