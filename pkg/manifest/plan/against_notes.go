package plan

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/pkg/bucket"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/manifest"
)

// notes names the lines whose removal from a manifest changes less on the server than a reader would expect.
func (p *manifestPair) notes(reading accessSides, summary Summary) []string {
	var notes []string
	if summary.Delete > 0 {
		notes = append(notes, "what the manifest stops naming is deleted only by a run that prunes")
	}
	if people := p.droppedPeopleWithKeys(); len(people) > 0 {
		notes = append(notes, "no run removes the keys of a person whom the manifest stops naming; "+
			"to end them, name the person without keys: "+phrase.Some(people, namesShown))
	}
	if dropped := p.droppedLimits(); len(dropped) > 0 {
		notes = append(notes, "a limit that the manifest stops stating is shown as lifted, but apply keeps it "+
			"where the server has it: "+phrase.Some(dropped, namesShown))
	}
	for _, name := range sortedNames(p.wanted.Providers) {
		entry := p.wanted.Providers[name]
		if !reflect.DeepEqual(entry.Over(p.earlier.Providers[name].Setting), entry.Setting) {
			const note = `the provider %s keeps the role, claims or prefix that the manifest stops stating; ` +
				`state "claims" or "policyPrefix" to change that`
			notes = append(notes, fmt.Sprintf(note, name))
		}
	}
	for _, name := range sortedNames(reading.after.State.Buckets) {
		was, will := p.earlier.Buckets[name], p.wanted.Buckets[name]
		kept := reading.after.State.Buckets[name].Policy
		if will.Anonymous != nil {
			_, kept = bucket.Split(reading.after.Server, kept)
		}
		if was.StatesPolicy() && will.Policy == nil && len(bucket.PublicStatements(reading.after.Server, kept)) > 0 {
			const note = `bucket %s stays public by what the manifest stops stating; "policy: none" would end that`
			notes = append(notes, fmt.Sprintf(note, name))
		}
	}
	return notes
}

// droppedLimits names the statuses, key policies and expiries that only the earlier manifest states.
func (p *manifestPair) droppedLimits() []string {
	var dropped []string
	note := func(applies bool, field, title string) {
		if applies {
			dropped = append(dropped, "the "+field+" of "+title)
		}
	}
	dropsStatus := func(was, will iam.Status) bool { return was == iam.Disabled && will == "" }
	for _, name := range sortedNames(p.wanted.Groups) {
		note(dropsStatus(p.earlier.Groups[name].Status, p.wanted.Groups[name].Status), "status", "group "+name)
	}
	for _, name := range sortedNames(p.wanted.Users) {
		was, will := p.earlier.Users[name], p.wanted.Users[name]
		note(dropsStatus(was.Status, will.Status), "status", "user "+name)
		for _, key := range will.Keys {
			old, existed := earlierKey(name, was, key)
			if !existed {
				continue
			}
			title := "key " + name + "/" + key.Label
			note(dropsStatus(old.Status, key.Status), "status", title)
			note(old.Policy != nil && key.Policy == nil && !key.Inherits, "policy", title)
			note(statesEnd(old) && !statesEnd(key), "expiry", title)
		}
	}
	return dropped
}

func statesEnd(key manifest.Key) bool { return key.Expiry != nil || key.ExpiresBy != nil }

// earlierKey returns the entry that stands for the same key in an earlier entry of its user.
func earlierKey(name string, user manifest.User, key manifest.Key) (old manifest.Key, existed bool) {
	at := slices.IndexFunc(user.Keys, func(old manifest.Key) bool { return old.StateID(name) == key.StateID(name) })
	if at < 0 {
		return manifest.Key{}, false
	}
	return user.Keys[at], true
}
