package translate

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/grant"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

// Options tunes State.
type Options struct {
	// AsWritten rewrites no policy. Built-in policies are still matched by name.
	AsWritten bool
	// KeepUnknown keeps the actions and condition keys that rcadm does not know, for a target that is newer than it.
	KeepUnknown bool
	// HoldsGrants reports whether the policy of a name was written from grants, and should stay in that form.
	HoldsGrants func(name string) bool
	// RolePolicies are those that the source's roles hold, which count as attached.
	RolePolicies []string
	// Now is when access is compared. The zero time means the present.
	Now time.Time
}

// Kind is what a translated policy belongs to.
type Kind string

// The kinds.
const (
	KindPolicy Kind = "policy"
	KindKey    Kind = "service-account"
	KindBucket Kind = "bucket"
)

// Rewritten is a named policy, or that of a key or bucket, whose text is not the source's.
type Rewritten struct {
	Kind Kind `json:"kind"`
	// Name is the target's. For a key it is the access key.
	Name     string    `json:"name"`
	Rewrites []Rewrite `json:"rewrites"`
}

// Result is a state as it is to be written on another server.
type Result struct {
	// State has no built-in policy: an attachment of one means the target's own.
	State     *iam.State
	Rewritten []Rewritten
	// Names gives, for each of the source's policies that is copied or in use, its name on the target.
	Names map[string]string
	// Notes are what a person should know, such as which policies are attached under another name.
	Notes []string
}

// State translates a source's identity and bucket policies for a target. It keeps a policy that the target holds
// already if that is what the source's was translated from. It changes neither snapshot.
//
// The result is as near as the rules come. Compare its sets with the source's to see what is gained and lost.
func State(source, target *access.Snapshot, options Options) Result {
	if options.Now.IsZero() {
		options.Now = time.Now()
	}
	from, to := ComparedAs(source.Server, target.Server)
	enabled := AsEnabled(source.State, source.State)
	m := &move{
		route: newRoute(source.Server, target.Server, options.KeepUnknown), options: options,
		source: &access.Snapshot{Server: from, State: enabled}, comparedAs: to,
		existing: target.State, engine: access.NewEngine(options.Now),
		state: cloneState(enabled), rewrites: map[entry][]Rewrite{}, originals: map[string]*policy.Document{},
	}
	m.placePolicies()
	if !options.AsWritten {
		choices := m.listChoices()
		m.carrySignedStatements()
		m.choose(choices)
		m.spareCompanions()
	}
	m.noteForcedDeletes()
	result := m.result()
	result.State = withStatus(result.State, source.State, iam.Enabled, iam.Disabled)
	return result
}

// move is one state while it is being translated.
type move struct {
	*route
	options Options
	source  *access.Snapshot
	// comparedAs is the target in a comparison.
	comparedAs *backend.Server
	existing   *iam.State
	engine     *access.Engine

	// state is the translation so far, with the target's built-in policies.
	state    *iam.State
	rewrites map[entry][]Rewrite
	notes    []string
	// names becomes Result.Names.
	names map[string]string
	// originals holds the source's text of each policy of the state, by the name that it has there.
	originals map[string]*policy.Document
}

type entry struct {
	kind Kind
	name string
}

func cloneState(state *iam.State) *iam.State {
	clone := iam.NewState()
	maps.Copy(clone.Users, state.Users)
	maps.Copy(clone.Groups, state.Groups)
	maps.Copy(clone.Policies, state.Policies)
	maps.Copy(clone.ServiceAccounts, state.ServiceAccounts)
	maps.Copy(clone.Buckets, state.Buckets)
	return clone
}

func sortedNames[Value any](entries map[string]Value) []string {
	return slices.Sorted(maps.Keys(entries))
}

// use makes a draft the text of an entry.
func (m *move) use(id entry, chosen draft) {
	m.rewrites[id] = chosen.rewrites
	switch id.kind {
	case KindPolicy:
		m.state.Policies[id.name] = chosen.document
	case KindKey:
		key := m.state.ServiceAccounts[id.name]
		key.Policy = chosen.document
		m.state.ServiceAccounts[id.name] = key
	case KindBucket:
		bucket := m.state.Buckets[id.name]
		bucket.Policy = chosen.document
		m.state.Buckets[id.name] = bucket
	}
}

// listChoices gives each entry its first draft, and returns those that have several.
func (m *move) listChoices() []choice {
	var choices []choice
	offer := func(id entry, drafts []draft) {
		drafts = distinct(drafts)
		m.use(id, drafts[0])
		if len(drafts) > 1 {
			choices = append(choices, choice{id, drafts})
		}
	}
	for _, name := range sortedNames(m.originals) {
		if !policy.IsBuiltin(name) {
			drafts := m.draftsOver(m.existing.Policies[name], m.originals[name], forIdentity)
			drafts = m.safeForNewcomers(m.originals[name], distinct(drafts), m.engine)
			offer(entry{KindPolicy, name}, append(m.grantDrafts(name), drafts...))
		}
	}
	for _, name := range sortedNames(m.state.ServiceAccounts) {
		if own := m.state.ServiceAccounts[name].Policy; own != nil {
			offer(entry{KindKey, name}, m.draftsOver(m.existing.ServiceAccounts[name].Policy, own, forKey))
		}
	}
	for _, name := range sortedNames(m.state.Buckets) {
		if stored := m.state.Buckets[name].Policy; stored != nil {
			offer(entry{KindBucket, name}, m.bucketDraftsOver(name, stored))
		}
	}
	return choices
}

// draftsOver returns a policy's drafts. The first is what the target has, if the source's text was made of that.
func (m *move) draftsOver(existing, source *policy.Document, use use) []draft {
	drafts := m.draftsOrUndone(source, use)
	if m.needsNothing(source) || existing.Empty() || policy.EqualOn(m.to, existing, drafts[0].document) {
		return drafts
	}
	if !m.translatesBackTo(existing, source, use) {
		return drafts
	}
	return append([]draft{keptDraft(existing)}, drafts...)
}

func (m *move) bucketDraftsOver(name string, source *policy.Document) []draft {
	drafts, existing := m.bucketDrafts(name, source), m.existing.Buckets[name].Policy
	if m.needsNothing(source) || existing.Empty() || policy.EqualOn(m.to, existing, drafts[0].document) {
		return drafts
	}
	isSource := func(back draft) bool { return policy.EqualOn(m.from, back.document, source) }
	if !slices.ContainsFunc(m.reversed().bucketDrafts(name, existing), isSource) {
		return drafts
	}
	return append([]draft{keptDraft(existing)}, drafts...)
}

func keptDraft(existing *policy.Document) draft {
	const detail = "keeps the target's text, of which it is the translation"
	return draft{existing, []Rewrite{{Rule: RuleUndo, Detail: detail}}}
}

// grantDrafts returns the target's form of a policy that was written from grants.
func (m *move) grantDrafts(name string) []draft {
	if m.options.HoldsGrants == nil || !m.options.HoldsGrants(name) {
		return nil
	}
	grants, recognized := grant.Recognize(m.from, m.originals[name])
	if !recognized {
		return nil
	}
	respelled := grant.Policy(m.to, grants)
	// The target's form has no guard against legal holds, which only a policy that is there already may do without.
	uploads := slices.ContainsFunc(grants, func(given grant.Grant) bool { return given.Verbs.Has(grant.Write) })
	needsGuard := uploads && m.to.SkipsLegalHold() && !m.from.SkipsLegalHold()
	if needsGuard && !policy.Equal(respelled, m.existing.Policies[name]) {
		return nil
	}
	return []draft{respelledGrants(m.to, m.originals[name], respelled)}
}

func distinct(drafts []draft) []draft {
	var kept []draft
	for _, next := range drafts {
		if !slices.ContainsFunc(kept, func(d draft) bool { return policy.Equal(d.document, next.document) }) {
			kept = append(kept, next)
		}
	}
	return kept
}

func (m *move) result() Result {
	maps.DeleteFunc(m.state.Policies, func(name string, _ *policy.Document) bool { return policy.IsBuiltin(name) })
	result := Result{State: m.state, Rewritten: []Rewritten{}, Names: m.names, Notes: m.notes}
	for id, rewrites := range m.rewrites {
		if len(rewrites) > 0 {
			result.Rewritten = append(result.Rewritten, Rewritten{id.kind, id.name, rewrites})
		}
	}
	slices.SortFunc(result.Rewritten, func(a, b Rewritten) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	return result
}
