package plan

import (
	"context"
	"errors"
	"strconv"

	"github.com/rcadm/rcadm/internal/parallel"
	"github.com/rcadm/rcadm/pkg/access/query"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/manifest"
)

// signIn is a way in for users from elsewhere. It has a provider or a plugin; the zero value stands for none.
type signIn struct {
	provider *client.Provider
	plugin   *client.Plugin
}

// pluginName is what a plan calls the one identity plugin.
const pluginName = "default"

func (s signIn) exists() bool { return s != signIn{} }

func (s signIn) active() bool {
	return s.plugin != nil || s.provider != nil && s.provider.Status == iam.Enabled
}

func (s signIn) fixed() bool {
	return s.plugin != nil && s.plugin.Fixed || s.provider != nil && s.provider.Fixed
}

// policies returns those of its role. A provider that reads claims has none.
func (s signIn) policies() []string {
	switch {
	case s.plugin != nil:
		return iam.NameSet(s.plugin.RolePolicies)
	case s.provider != nil:
		return s.provider.RolePolicies
	default:
		return nil
	}
}

// admits identifies whom it lets in.
func (s signIn) admits() [3]string {
	switch {
	case s.plugin != nil:
		return [3]string{s.plugin.URL}
	case s.provider != nil:
		return [3]string{s.provider.ConfigURL, s.provider.Issuer, s.provider.ClientID}
	default:
		return [3]string{}
	}
}

// addsAudienceTo reports whether a provider takes tokens that it earlier refused as meant for somebody else.
func (s signIn) addsAudienceTo(earlier signIn) bool {
	return s.provider != nil && earlier.provider != nil &&
		len(iam.Without(s.provider.OtherAudiences, earlier.provider.OtherAudiences)) > 0
}

// waivesSubjectsOf reports whether a provider drops the check that stops a role which would serve strangers.
func (s signIn) waivesSubjectsOf(earlier signIn) bool {
	return s.provider != nil && earlier.provider != nil && s.provider.AnySubject && !earlier.provider.AnySubject
}

// signIns holds a server's providers and its plugin.
type signIns map[entryID]signIn

func signInsOf(settings query.RoleSettings) signIns {
	all := signIns{}
	for _, provider := range settings.Providers {
		all[entryID{KindProvider, provider.Name}] = signIn{provider: &provider}
	}
	if settings.Plugin != nil {
		all[entryID{KindPlugin, pluginName}] = signIn{plugin: settings.Plugin}
	}
	return all
}

// signInIDs returns the entries of all the sets in the order of a plan: providers by name, then the plugin.
func signInIDs(sets ...signIns) []entryID {
	names := map[Kind][]string{}
	for _, set := range sets {
		for id := range set {
			names[id.kind] = append(names[id.kind], id.name)
		}
	}
	var ids []entryID
	for _, kind := range []Kind{KindProvider, KindPlugin} {
		for _, name := range iam.NameSet(names[kind]) {
			ids = append(ids, entryID{kind, name})
		}
	}
	return ids
}

func (s signIns) providers() []client.Provider {
	var providers []client.Provider
	for _, id := range signInIDs(s) {
		if s[id].provider != nil {
			providers = append(providers, *s[id].provider)
		}
	}
	return providers
}

// policies returns those of all the roles.
func (s signIns) policies() []string {
	var names []string
	for _, entry := range s {
		names = append(names, entry.policies()...)
	}
	return iam.NameSet(names)
}

// roleSettings names each role after its setting, since an ARN says nothing to a reviewer and differs by region.
// One that admits other people than it did earlier gets another name, so that all of its rights count as gained.
func (s signIns) roleSettings(earlier signIns) query.RoleSettings {
	var settings query.RoleSettings
	for _, id := range signInIDs(s) {
		var suffix string
		switch {
		case earlier[id].exists() && earlier[id].admits() != s[id].admits():
			suffix = " (at its new address or client)"
		case s[id].addsAudienceTo(earlier[id]):
			suffix = " (for its new audiences)"
		case s[id].waivesSubjectsOf(earlier[id]):
			suffix = " (for any subject)"
		}
		if s[id].plugin != nil {
			settings.Plugin = new(*s[id].plugin)
			settings.Plugin.ARN = string(KindPlugin) + suffix
			continue
		}
		provider := *s[id].provider
		provider.Name, provider.ARN = provider.Name+suffix, ""
		settings.Providers = append(settings.Providers, provider)
	}
	return settings
}

func (s signIns) forExport() manifest.SignIns {
	var exported manifest.SignIns
	for _, entry := range s {
		if entry.plugin != nil {
			exported.Plugin = &entry.plugin.Config
		} else {
			exported.Providers = append(exported.Providers, entry.provider.OpenIDProvider)
		}
	}
	return exported
}

// serverSignIns is what a server reports of them.
type serverSignIns struct {
	// all is those that it lists, and stored those that it will have after a restart. They differ only on a server
	// that lists what is in force.
	all, stored signIns
	// pending means that the server runs with other settings than it has stored, and hidesInForce that it does not
	// show those.
	pending, hidesInForce bool
	// unread, unless nil, is the refusal to show them.
	unread error
	// storedUnread, unless nil, is why stored only repeats all.
	storedUnread error
	// forgeable names the providers that need a new client secret. It is read only for a plan that may change them.
	forgeable []string
}

// readSignIns takes a refusal for no error.
func readSignIns(ctx context.Context, admin *client.Client) (serverSignIns, error) {
	var read serverSignIns
	var listed query.RoleSettings
	var stored *client.StoredSignIns
	err := parallel.All(
		func() (err error) { listed, err = query.FetchRoleSettings(ctx, admin); return err },
		func() error { stored, read.storedUnread = admin.StoredSignIns(ctx); return nil },
	)
	if errors.Is(err, iam.AccessDenied) {
		return serverSignIns{unread: err}, nil
	}
	read.all, read.stored = signInsOf(listed), signInsOf(listed)
	read.pending, read.hidesInForce = listed.RestartRequired, listed.RestartRequired
	if stored == nil {
		return read, err
	}
	read.stored = signInsOf(query.RoleSettings{Providers: stored.Providers, Plugin: stored.Plugin})
	for id, entry := range read.all {
		if entry.fixed() {
			read.stored[id] = entry
		}
	}
	read.pending = len(diffSignIns(read.all, read.stored)) > 0
	return read, err
}

// readSignInsToChange is readSignIns for a plan that manages them.
func readSignInsToChange(ctx context.Context, admin *client.Client) (serverSignIns, error) {
	read, err := readSignIns(ctx, admin)
	if err == nil && len(read.all.providers()) > 0 {
		read.forgeable, err = admin.ForgeableProviders(ctx)
	}
	return read, err
}

// noteLeftOut tells whoever exports what the manifest does not say of them.
func (s serverSignIns) noteLeftOut(notes *noteList) {
	if s.unread != nil {
		notes.addf("OpenID providers and the plugin are left out: %v", s.unread)
	}
	if s.pending {
		notes.addf("the sign-in settings are the stored ones; the server runs with others until it is restarted")
	}
	if len(s.stored) > 0 {
		notes.addf(`no server returns a "clientSecret" or an "authToken"; add any that another server would need`)
	}
}

func sameSignIn(id entryID, a, b signIns) bool {
	return len(diffSignIns(signIns{id: a[id]}, signIns{id: b[id]})) == 0
}

// diffSignIns compares no secret, since no server returns one.
func diffSignIns(from, to signIns) []Change {
	var changes changeList
	for _, id := range signInIDs(from, to) {
		before, after := from[id], to[id]
		if !before.exists() && !after.exists() {
			continue
		}
		fields := providerFields(before.provider, after.provider)
		if id.kind == KindPlugin {
			fields = pluginFields(before.plugin, after.plugin)
		}
		fields.set(FieldRolePolicies, before.policies(), after.policies())
		changes.add(id, before.exists(), after.exists(), fields)
	}
	return changes
}

func providerFields(from, to *client.Provider) fieldList {
	before, after := valueOrZero(from), valueOrZero(to)
	var fields fieldList
	fields.status(before.Status, after.Status)
	fields.value("configUrl", before.ConfigURL, after.ConfigURL)
	fields.value("issuer", before.Issuer, after.Issuer)
	fields.value("clientId", before.ClientID, after.ClientID)
	fields.set(FieldOtherAudiences, before.OtherAudiences, after.OtherAudiences)
	fields.set(FieldClaims, before.Claims, after.Claims)
	fields.value("policyPrefix", before.PolicyPrefix, after.PolicyPrefix)
	fields.value("anySubject", strconv.FormatBool(before.AnySubject), strconv.FormatBool(after.AnySubject))
	if from != nil || after.DisplayName != after.Name {
		fields.value("displayName", before.DisplayName, after.DisplayName)
	}
	return fields
}

func pluginFields(from, to *client.Plugin) fieldList {
	before, after := valueOrZero(from), valueOrZero(to)
	var fields fieldList
	fields.value("url", before.URL, after.URL)
	fields.value("roleId", before.RoleID, after.RoleID)
	fields.value("comment", before.Comment, after.Comment)
	return fields
}

func valueOrZero[Value any](pointer *Value) (value Value) {
	if pointer != nil {
		return *pointer
	}
	return value
}
