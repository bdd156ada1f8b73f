package manifest

import (
	"maps"
	"slices"
	"time"

	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/access/translate"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

// writtenFor reads the kind of server.
func (l *loader) writtenFor(field member) {
	l.sharedSetting(field, &l.writtenForText)
	server, err := backend.Parse(l.writtenForText)
	l.faults.Add(l.at(field.value), err)
	l.manifest.WrittenFor = server
}

// On returns a copy of the manifest with the documents that a server is to hold. Grants become policies, and documents
// that were written for another product are translated as a copy from it would. existing is what the server holds.
func (m *Manifest) On(server *backend.Server, existing *iam.State, now time.Time) (*Manifest, Faults) {
	expanded, faults := m.withGrantPolicies(server)
	if m.WrittenFor == nil || m.WrittenFor.IsKindOf(server) {
		return expanded, faults
	}
	source := m.stateToTranslate(now)
	from := &access.Snapshot{Server: m.WrittenFor, State: source}
	to := &access.Snapshot{Server: server, State: existing}
	translated := translate.State(from, to, translate.Options{HoldsGrants: IsGrantPolicy, Now: now}).State
	expanded.takeDocuments(translated)
	expanded.takeAttachments(translated, source)
	expanded.keepCarried(existing)
	return expanded, faults
}

// stateToTranslate returns the manifest as its own kind of server would hold it. What only the server defines is empty
// there, and so is neither translated nor detached.
func (m *Manifest) stateToTranslate(now time.Time) *iam.State {
	expanded, _ := m.withGrantPolicies(m.WrittenFor) // The caller has these faults.
	state, _ := expanded.identities(m.WrittenFor, now)
	define := func(names []string) {
		for _, name := range names {
			if state.Policies[name] == nil {
				state.Policies[name] = &policy.Document{Version: policy.Version}
			}
		}
	}
	for _, user := range state.Users {
		define(user.Policies)
	}
	for name, group := range state.Groups {
		define(group.Policies)
		if group.Status == "" {
			state.Groups[name] = iam.Group{Name: name, Status: iam.Enabled, Members: group.Members}
		}
	}
	for name, entry := range m.Buckets {
		if entry.Policy != nil {
			state.Buckets[name] = iam.Bucket{Name: name, Policy: entry.Policy.Document}
		}
	}
	return state
}

// takeDocuments replaces each document that the manifest spells out by its translation.
func (m *Manifest) takeDocuments(translated *iam.State) {
	for name, entry := range m.Policies {
		if len(entry.Grants) == 0 && translated.Policies[name] != nil {
			entry.Document = translated.Policies[name]
			m.Policies[name] = entry
		}
	}
	for name, user := range m.Users {
		for _, key := range user.Keys {
			if key.Policy != nil && len(key.Policy.Grants) == 0 {
				key.Policy.Document = translated.ServiceAccounts[key.StateID(name)].Policy
			}
		}
	}
	m.Buckets = maps.Clone(m.Buckets)
	for name, entry := range m.Buckets {
		if entry.Policy != nil {
			entry.Policy = new(*entry.Policy)
			entry.Policy.Document = translated.Buckets[name].Policy
			m.Buckets[name] = entry
		}
	}
}

// takeAttachments gives users and groups their translated lists, and defines the policies that the translation added.
func (m *Manifest) takeAttachments(translated, source *iam.State) {
	follow := func(held []Reference, names []string, at Position) []Reference {
		references := make([]Reference, len(names))
		for i, name := range names {
			references[i] = Reference{name, at}
			if same := slices.IndexFunc(held, func(old Reference) bool { return old.Name == name }); same >= 0 {
				references[i] = held[same]
			}
			if source.Policies[name] == nil && translated.Policies[name] != nil {
				m.Policies[name] = Policy{At: at, Document: translated.Policies[name]}
			}
		}
		return references
	}
	for name, group := range m.Groups {
		group.Policies = follow(group.Policies, translated.Groups[name].Policies, group.At)
		m.Groups[name] = group
	}
	for name, user := range m.Users {
		user.Policies = follow(user.Policies, translated.Users[name].Policies, user.At)
		m.Users[name] = user
	}
}

// keepCarried leaves with its holders what a copy carried from a bucket's policy that the manifest does not state.
// On the manifest's own kind of server, that policy would stay in force.
func (m *Manifest) keepCarried(existing *iam.State) {
	keep := func(references []Reference, held []string, at Position) []Reference {
		for _, name := range held {
			bucket := translate.CarriedFrom(name)
			isNamed := slices.ContainsFunc(references, func(stated Reference) bool { return stated.Name == name })
			if bucket != "" && m.Buckets[bucket].Policy == nil && !isNamed {
				references = append(references, Reference{name, at})
			}
		}
		return references
	}
	for name, group := range m.Groups {
		group.Policies = keep(group.Policies, existing.Groups[name].Policies, group.At)
		m.Groups[name] = group
	}
	for name, user := range m.Users {
		user.Policies = keep(user.Policies, existing.Users[name].Policies, user.At)
		m.Users[name] = user
	}
}
