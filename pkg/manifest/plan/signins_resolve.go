package plan

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/idplugin"
	"github.com/rcadm/rcadm/pkg/manifest"
	"github.com/rcadm/rcadm/pkg/policy"
)

// signInPlan is the providers and the plugin of a plan that manages them.
type signInPlan struct {
	serverSignIns
	// desired is in the form that the server would list, so that the two can be compared.
	desired signIns
	// stated is what is sent for an entry that changes, with its secret.
	stated signIns
	// pruned holds the entries that are to go.
	pruned entrySet
	// early holds the entries that are set before the policies are edited, and not after.
	early entrySet
}

func (p *plan) manageSignIns(current serverSignIns) {
	p.signIns = &signInPlan{
		serverSignIns: current, desired: maps.Clone(current.all), stated: signIns{},
		pruned: entrySet{}, early: entrySet{},
	}
	if current.storedUnread != nil {
		p.exceptions.addf("not seen: any sign-in settings that wait for a restart: %v", current.storedUnread)
	}
}

func (p *plan) wantProvider(provider iam.OpenIDProvider) entryID {
	id := entryID{KindProvider, provider.Name}
	listed := client.ProviderOn(p.current.server, "", provider)
	stated := listed
	stated.AnySubject, stated.ClientSecret = provider.AnySubject, provider.ClientSecret
	p.signIns.desired[id], p.signIns.stated[id] = signIn{provider: &listed}, signIn{provider: &stated}
	if sameSignIn(id, p.signIns.all, p.signIns.desired) {
		// An unchanged provider is not sent, so it keeps the group claims that it has on the server.
		listed.GroupClaims = p.signIns.all[id].provider.GroupClaims
	}
	p.planForCredentials(id)
	return id
}

func (p *plan) wantPlugin(config idplugin.Config) entryID {
	id := entryID{KindPlugin, pluginName}
	p.signIns.desired[id] = signIn{plugin: &client.Plugin{Config: config}}
	p.signIns.stated[id] = p.signIns.desired[id]
	p.planForCredentials(id)
	return id
}

// pruneSignIns removes the entries of a kind that are not wanted, except those that no request can remove.
func (p *plan) pruneSignIns(kind Kind, wanted entrySet) {
	for _, id := range signInIDs(p.signIns.desired, p.signIns.stored) {
		switch {
		case !p.options.Prune || id.kind != kind || wanted[id]:
		case p.signIns.all[id].fixed():
			p.exceptions.addf("not removed: %s %s, which the server's flags or environment set", id.kind, id.name)
		default:
			delete(p.signIns.desired, id)
			p.signIns.pruned[id] = true
			p.planForCredentials(id)
		}
	}
}

func (p *plan) signInChanges() []Change {
	if p.signIns == nil {
		return nil
	}
	from := signIns{}
	maps.Copy(from, p.signIns.all)
	for _, id := range signInIDs(p.signIns.all, p.signIns.stored) {
		// An entry that is as wanted must also be so after a restart.
		if p.signIns.manages(id) && sameSignIn(id, p.signIns.all, p.signIns.desired) {
			from[id] = p.signIns.stored[id]
		}
	}
	changes := changeList(diffSignIns(from, p.signIns.desired))
	for _, id := range signInIDs(p.signIns.stated) {
		if p.signIns.needsSecret(id) && sameSignIn(id, from, p.signIns.desired) {
			var fields fieldList
			fields.value("clientSecret", "(known to anybody)", "(new)")
			changes.add(id, true, true, fields)
		}
	}
	return changes
}

func (s *signInPlan) needsSecret(id entryID) bool {
	return id.kind == KindProvider && slices.Contains(s.forgeable, id.name)
}

func (s *signInPlan) manages(id entryID) bool { return s.stated[id].exists() || s.pruned[id] }

// lasting returns the entries that are listed, without those whose removal the run takes back: they count as gained.
func (s *signInPlan) lasting() signIns {
	entries := maps.Clone(s.all)
	maps.DeleteFunc(entries, func(id entryID, _ signIn) bool { return s.stated[id].active() && !s.stored[id].active() })
	return entries
}

func (p *plan) changesSignIn(id entryID) bool {
	return slices.ContainsFunc(p.signInChanges(), func(change Change) bool { return change.id == id })
}

// validateSignIn says why the server could not take an entry that is created or updated.
func (p *plan) validateSignIn(id entryID) error {
	stated := p.signIns.stated[id]
	if p.signIns.all[id].fixed() {
		return iam.Errorf(iam.Conflict, "it is set by the server's flags or environment, which no request overrides")
	}
	for _, name := range stated.policies() {
		if p.desired.Policies[name] == nil {
			return iam.Errorf(iam.NoSuchPolicy, "its role needs the policy %q, which would not exist", name)
		}
	}
	if stated.plugin != nil {
		return cmp.Or(idplugin.CheckSupport(p.current.server), stated.plugin.Check())
	}
	provider := stated.provider.OpenIDProvider
	return cmp.Or(
		provider.Check(),
		p.current.admin.CheckProvider(p.current.server, provider, p.signIns.desired.providers()),
		client.CheckProviderAddress(p.current.server, provider),
		p.checkSubjects(provider, p.signIns.desired.providers(), p.desired),
	)
}

// checkSubjects refuses a provider through which, or beside which, strangers would get a role of this state.
func (p *plan) checkSubjects(provider iam.OpenIDProvider, all []client.Provider, state *iam.State) error {
	lookup := func(name string) *policy.Document { return state.Policies[name] }
	var issuers client.Issuers
	if p.discoverIssuers != nil {
		issuers = p.discoverIssuers()
	}
	return cmp.Or(
		access.CheckSubjects(p.current.server, issuers.Named(provider), lookup),
		access.CheckRolesWith(p.current.server, issuers.Named(provider), issuers.AllNamed(all), lookup))
}

// checkEditsAdmitNoStrangers refuses to take the test of the subject out of the role of a public issuer.
func (p *plan) checkEditsAdmitNoStrangers(providers []client.Provider) error {
	changes := func(name string) bool {
		return !sameDocument(p.current.Policies[name], p.desired.Policies[name], p.current.server)
	}
	editsRole := func(provider client.Provider) bool { return slices.ContainsFunc(provider.RolePolicies, changes) }
	if !slices.ContainsFunc(providers, editsRole) {
		return nil
	}
	for _, listed := range providers {
		provider := listed.OpenIDProvider
		if p.signIns != nil && p.signIns.stated[entryID{KindProvider, provider.Name}].exists() {
			provider = p.signIns.stated[entryID{KindProvider, provider.Name}].provider.OpenIDProvider
		}
		err := p.checkSubjects(provider, providers, p.desired)
		if err != nil && p.checkSubjects(provider, providers, p.current.State) == nil {
			return fmt.Errorf("%s %s: %w", KindProvider, provider.Name, withSubjectHint(err))
		}
	}
	return nil
}

// withSubjectHint puts the way out in terms of a manifest.
func withSubjectHint(err error) error {
	if err == nil || remedyOf(err) != iam.RemedyTestSubject {
		return err
	}
	return iam.Errorf(iam.InvalidInput,
		`%w; test it in each Allow or, if everybody is meant, state "anySubject: true"`, err).
		WithHint("")
}

// resolveSignIns lays the manifest's providers and plugin over the server's.
// Without needSecrets, a secret that cannot be read is only noted.
func (r *resolver) resolveSignIns(current serverSignIns, getenv func(string) string, needSecrets bool) {
	if getenv == nil {
		getenv = os.Getenv
	}
	r.manageSignIns(current)
	withSecret := entrySet{}
	secretOf := func(id entryID, source *manifest.Secret) string {
		if source == nil {
			return ""
		}
		withSecret[id] = true
		secret, err := source.Read(getenv)
		if err != nil && needSecrets {
			r.faults.Add(source.At, err)
		} else if err != nil {
			r.notes.addf("apply will need the secret of %s %s (%s)", id.kind, id.name, err)
		}
		return secret
	}
	for _, name := range sortedNames(r.manifest.Providers) {
		entry, id := r.manifest.Providers[name], entryID{KindProvider, name}
		onServer := valueOrZero(current.stored[id].provider)
		provider := entry.Over(onServer.OpenIDProvider)
		provider.ClientSecret = secretOf(id, entry.ClientSecret)
		provider.Status = r.resolveStatus("the provider "+name, provider.Status, onServer.Status)
		r.origins[r.wantProvider(provider)] = origin{at: entry.At}
	}
	if entry := r.manifest.Plugin; entry != nil {
		config := entry.Setting
		config.AuthToken = secretOf(entryID{KindPlugin, pluginName}, entry.AuthToken)
		r.origins[r.wantPlugin(config)] = origin{at: entry.At}
	}
	if r.manifest.Providers != nil {
		r.pruneSignIns(KindProvider, r.named())
	}
	if r.manifest.StatesPlugin {
		r.pruneSignIns(KindPlugin, r.named())
	}

	var unsent []string
	for _, id := range signInIDs(r.signIns.stated) {
		if withSecret[id] && !r.changesSignIn(id) {
			unsent = append(unsent, fmt.Sprintf("%s %s", id.kind, id.name))
		}
	}
	if len(unsent) > 0 {
		r.exceptions.addf("not compared: the secret of %s, which is sent only with a change to its setting",
			phrase.Some(unsent, namesShown))
	}
}

// allowForUnreadSignIns is for a preview of a manifest whose providers and plugin could not be compared.
func (r *resolver) allowForUnreadSignIns() {
	if r.current.signIns.unread == nil {
		return
	}
	r.exceptions.addf("not compared: the OpenID providers and the plugin, which the caller may not read")
	held := valueOrZero(r.manifest.Plugin).Setting.RolePolicies
	for _, provider := range r.manifest.Providers {
		held = iam.NameSet(held, provider.Setting.RolePolicies)
	}
	r.keepPolicies(common(r.policiesTo(Delete), held), heldByRole)
}

// unreadSignInsDoubt stands for whatever the manifest's providers and plugin would change.
func unreadSignInsDoubt() AccessChange {
	return AccessChange{Change: access.Change{
		Identities: []access.Identity{{Type: access.TypeRole, Name: "of any provider or plugin in the manifest"}},
		Comparison: unknownGain("its present setting cannot be read, so compare with the earlier manifest"),
	}}
}

// unmanagedSignIns lists the entries that stay, of the kinds that the manifest states.
func (r *resolver) unmanagedSignIns() []Entry {
	if r.signIns == nil {
		return nil
	}
	isStated := map[Kind]bool{KindProvider: r.manifest.Providers != nil, KindPlugin: r.manifest.StatesPlugin}
	var entries []Entry
	for _, id := range signInIDs(r.signIns.all, r.signIns.stored) {
		if isStated[id.kind] && !r.signIns.manages(id) {
			entries = append(entries, Entry{Kind: id.kind, Name: id.name})
		}
	}
	return entries
}
