package plan

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rcadm/rcadm/internal/parallel"
	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/access/translate"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/manifest"
	"github.com/rcadm/rcadm/pkg/policy"
)

// DiffOptions tunes Diff.
type DiffOptions struct {
	// FromName and ToName are what errors and notes call the servers. They default to the endpoints.
	FromName, ToName string
	// AllowCleartext lets the exports, which hold the secrets, cross a plain HTTP connection.
	AllowCleartext bool
	// Now is the clock. Nil means time.Now.
	Now Clock
}

// Diff returns how the second server differs from the first, secrets and bucket policies included. It only reads.
// It compares access too, and a policy that is the translation of the other server's is no difference.
// The two roots count as one identity, and expired keys are ignored.
func Diff(ctx context.Context, from, to *client.Client, options DiffOptions) (Report, error) {
	names := [2]string{cmp.Or(options.FromName, from.Endpoint()), cmp.Or(options.ToName, to.Endpoint())}
	var snapshots [2]*snapshot
	var buckets [2]serverBuckets
	var settings [2]serverSignIns
	var enrolled [2]enrolment
	var directories [2]serverDirectory
	read := func(side int, admin *client.Client) func() error {
		return func() (err error) {
			stateOptions := client.StateOptions{AllowCleartext: options.AllowCleartext}
			err = parallel.All(
				func() (err error) {
					if snapshots[side], err = readSnapshot(ctx, admin, stateOptions, options.Now); err != nil {
						return err
					}
					read := snapshots[side]
					if directories[side], err = readDirectory(ctx, admin, read.HasDirectory); err != nil {
						return err
					}
					enrolled[side], err = readEnrolment(ctx, admin, sortedNames(read.Users))
					return err
				},
				func() (err error) { settings[side], err = readSignIns(ctx, admin); return err },
				func() (err error) {
					details := client.AccessDetails()
					details.ObjectLock = true
					buckets[side], err = readAllBuckets(ctx, admin, details)
					return err
				},
			)
			if err != nil {
				return fmt.Errorf("%s: %w", names[side], err)
			}
			return nil
		}
	}
	if err := parallel.All(read(0, from), read(1, to)); err != nil {
		return Report{}, err
	}
	var notes, exceptions noteList
	for side, read := range snapshots {
		if read.Exported && !read.HasEveryKey {
			exceptions.addf("not seen: the keys of federated users on %s", names[side])
		}
		if read.NotExported != nil {
			notes.addf("secrets and the keys of federated users were not compared: %s: %s",
				names[side], read.NotExported)
		}
	}
	if len(notes) > 0 {
		exceptions.addf("not compared: secrets, and the keys of federated users")
	} else if !snapshots[0].HasEveryKey || !snapshots[1].HasEveryKey {
		exceptions.addf("not seen: the keys of federated users")
	}
	for side, listed := range buckets {
		listed.noteUnread(&exceptions, "were not compared for "+names[side])
	}
	addComparedBuckets([2]*iam.State{snapshots[0].State, snapshots[1].State}, buckets)
	changes, sides := diffServers(snapshots[0], snapshots[1])
	changes = append(changes, diffServerSignIns(settings, snapshots, names, &exceptions)...)
	if !snapshots[0].server.ReadsPoliciesLike(snapshots[1].server) {
		changes = withoutTranslations(changes, sides, settings, snapshots[0].readAt)
	}
	if unseen := sides.dropFederatedKeys(); len(unseen) > 0 {
		exceptions.addf("not compared: the access of these keys of plugin and OpenID users: %s",
			phrase.Some(unseen, namesShown))
	}
	err := parallel.All(
		func() error { return addUnlistedPeople(ctx, snapshots[0], sides.before.State, snapshots[1].State) },
		func() error { return addUnlistedPeople(ctx, snapshots[1], sides.after.State, snapshots[0].State) },
	)
	if err != nil {
		return Report{}, err
	}
	accessChanges := compareServers(snapshots[0].readAt, sides, iam.NewState())
	accessChanges = append(accessChanges, diffSecondFactors(enrolled, sides, names, &exceptions)...)
	doubts := compareDirectories(directories[0], directories[1], snapshots[1].State, &exceptions)
	accessChanges = append(accessChanges, doubts...)
	sortByUrgency(accessChanges)
	exceptions = append(exceptions, translate.Uncompared(sides.before, sides.after)...)
	report := newReport(changes, notes, exceptions)
	report.Access = append([]AccessChange{}, accessChanges...)
	report.Changed = report.Changed || len(accessChanges) > 0
	return report, nil
}

// diffServers counts a suspension as a difference, since the user has no access on that side.
func diffServers(first, second *snapshot) ([]Change, accessSides) {
	from := portableState(withoutRecords(first.State), first.readAt)
	to := portableState(withoutRecords(second.State), first.readAt)
	secondRoot := rootName(second.caller)
	for accessKey, key := range from.ServiceAccounts {
		if key.ParentUser == rootName(first.caller) && secondRoot != "" {
			key.ParentUser = secondRoot
			from.ServiceAccounts[accessKey] = key
		}
	}
	sides := accessSides{
		before: &access.Snapshot{Server: first.server, State: from},
		after:  &access.Snapshot{Server: second.server, State: to},
	}
	return diffStates(from, to, first.server, second.server), sides
}

// dropFederatedKeys takes out, and returns, the keys whose rights come from a sign-in that no copy can carry.
// A comparison would take them for root's.
func (s accessSides) dropFederatedKeys() []string {
	var dropped []string
	for _, state := range []*iam.State{s.before.State, s.after.State} {
		maps.DeleteFunc(state.ServiceAccounts, func(accessKey string, key iam.ServiceAccount) bool {
			_, hasUser := state.Users[key.ParentUser]
			isFederated := !hasUser && client.LooksFederated(key.ParentUser)
			if isFederated {
				dropped = append(dropped, accessKey)
			}
			return isFederated
		})
	}
	return iam.NameSet(dropped)
}

// withoutTranslations drops the differences that come of a copy, in either direction, having translated a policy
// or the name of a key.
func withoutTranslations(changes []Change, sides accessSides, settings [2]serverSignIns, now time.Time) []Change {
	for side, way := range [][2]*access.Snapshot{{sides.before, sides.after}, {sides.after, sides.before}} {
		if len(changes) == 0 {
			break
		}
		source, target := way[0], way[1]
		roles, rolesOnTarget := settings[side].stored, settings[1-side].stored
		options := translate.Options{HoldsGrants: manifest.IsGrantPolicy, RolePolicies: roles.policies(), Now: now}
		translated := translate.State(source, target, options)
		copied := translated.State
		// A translation leaves out the built-in policies, so whether one was altered is read from the originals.
		for name, document := range source.State.Policies {
			if policy.IsBuiltin(name) {
				copied.Policies[name] = document
			}
		}
		for accessKey, key := range copied.ServiceAccounts {
			key.Name = keyNameUnder(iam.NamesOn(target.Server), key.Name)
			copied.ServiceAccounts[accessKey] = key
		}
		remaining := map[entryID]Change{}
		stateChanges := diffStates(copied, target.State, target.Server)
		signInChanges := diffSignIns(roles.withPolicyNames(translated.Names), rolesOnTarget)
		for _, change := range slices.Concat(stateChanges, signInChanges) {
			remaining[change.id] = change
		}
		changes = onlyAsIn(remaining, changes)
	}
	return changes
}

// onlyAsIn keeps the changes of entries that remain different, and of an update only the fields that do.
func onlyAsIn(remaining map[entryID]Change, changes []Change) []Change {
	var kept []Change
	for _, change := range changes {
		rest, differs := remaining[change.id]
		if !differs {
			continue
		}
		isTranslated := func(field Field) bool { return !rest.touches(field.Name) }
		fields := slices.DeleteFunc(slices.Clone(change.Fields), isTranslated)
		if change.Action == Update && rest.Action == Update && len(fields) > 0 {
			change.Fields = fields
		}
		kept = append(kept, change)
	}
	return kept
}
