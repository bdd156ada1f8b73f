package inventory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rcadm/rcadm/internal/parallel"
	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/internal/transport"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/manifest/plan"
)

// Working is what still signs in as a user, as far as the caller may see.
type Working struct {
	User string `json:"user"`
	// Secret is true if it is an enabled user, with a secret of its own.
	Secret bool     `json:"secret"`
	Keys   []string `json:"keys"`
	// Sessions counts those that the server lists.
	Sessions int `json:"sessions"`
	// Unseen, unless empty, says why there may be more.
	Unseen string `json:"unseen,omitempty"`
	// EndedSessions counts those that RemoveKeysOf ended, since the user has left the directory.
	EndedSessions int `json:"endedSessions,omitzero"`
}

// StillWorking returns what signs in as a user. What cannot be read is named in Unseen, and is no error.
func StillWorking(ctx context.Context, admin *client.Client, name string, now time.Time) Working {
	ctx, end := admin.BeginReads(ctx)
	defer end()
	var user iam.User
	var keys client.KeyList
	var sessions []client.Session
	var userErr, keysErr, sessionsErr error
	var reads sync.WaitGroup
	reads.Go(func() { user, userErr = admin.User(ctx, name) })
	reads.Go(func() { keys, keysErr = admin.ServiceAccountSummaries(ctx, name) })
	reads.Go(func() { sessions, sessionsErr = admin.Sessions(ctx, name) })
	reads.Wait()

	working := Working{User: name, Keys: []string{}}
	if user.Status == iam.Disabled {
		return working
	}
	const unlisted = "the server may list no session of a DN that has left the directory or its user bases"
	if user.LDAP && iam.IsDN(name) && user.Name != iam.NormalDN(name) {
		working.Unseen = unlisted // What was read belongs to the spelling that the directory has now.
		return working
	}
	working.Secret, working.Sessions = userErr == nil && !user.LDAP, len(sessions)
	for _, key := range keys.Keys {
		if client.Works(key, now) {
			working.Keys = append(working.Keys, key.AccessKey)
		}
	}
	for _, err := range []error{sessionsErr, keysErr, userErr} {
		// Root and federated users are not found, and yet own keys.
		if err != nil && !errors.Is(err, iam.ErrNotFound) {
			working.Unseen = err.Error()
		}
	}
	switch {
	case working.Unseen != "" || working.Sessions > 0 || userErr == nil:
	case iam.IsDN(name):
		working.Unseen = unlisted
	case hidesSessionsOf(ctx, admin, name):
		working.Unseen = "the server may not list the sessions that were issued for a token"
	}
	return working
}

// hidesSessionsOf reports whether a user is a plugin's or an OpenID provider's, on a server that has releases which
// leave such sessions out of their listings.
func hidesSessionsOf(ctx context.Context, admin *client.Client, user string) bool {
	if !client.SignsInByToken(user) {
		return false
	}
	product, err := admin.Product(ctx)
	return err == nil && backend.Unversioned(product).Federation.ListsOpenIDKeysApart
}

// KeyOutcome is what came of stopping one key.
type KeyOutcome struct {
	// Key has at least its AccessKey.
	Key     iam.ServiceAccount
	Changed bool
	Err     error
	// Absent means that Err only says that there is no such key, and that no user or session has its access key.
	Absent bool
	// RecordErr says why plan.RecordDisabled or plan.RemoveRecords failed, though the key itself has been dealt with.
	RecordErr error
	// StillWorking describes the key's user once every key has been dealt with. It is nil if that user is unknown.
	StillWorking *Working

	// unconfirmed is the update that is yet to be read back, if any.
	unconfirmed *client.SentKeyUpdate
}

// DisableKeys disables each key. One that fails does not stop the others.
func DisableKeys(ctx context.Context, admin *client.Client, accessKeys []string, now time.Time) []KeyOutcome {
	return stopKeys(ctx, admin, accessKeys, now, plan.RecordDisabled, func(accessKey string) KeyOutcome {
		sent, err := admin.SendKeyUpdate(ctx, accessKey, client.KeyUpdate{Status: iam.Disabled})
		if err != nil {
			return KeyOutcome{Err: err}
		}
		return KeyOutcome{Key: sent.Key, Changed: sent.Changed, unconfirmed: &sent}
	})
}

// EnableKey enables a key. Its outcome has no StillWorking.
func EnableKey(ctx context.Context, admin *client.Client, accessKey string) (outcome KeyOutcome) {
	outcome.Key, outcome.Changed, outcome.Err = admin.UpdateServiceAccount(
		ctx, accessKey, client.KeyUpdate{Status: iam.Enabled})
	if outcome.Err == nil {
		outcome.RecordErr = plan.RemoveRecords(ctx, admin, outcome.Key)
	}
	return outcome
}

// RemoveKeys removes each key. One that fails does not stop the others.
func RemoveKeys(ctx context.Context, admin *client.Client, accessKeys []string, now time.Time) []KeyOutcome {
	return stopKeys(ctx, admin, accessKeys, now, plan.RemoveRecords, func(accessKey string) (outcome KeyOutcome) {
		outcome.Key, outcome.Err = admin.TakeServiceAccount(ctx, accessKey)
		outcome.Changed = outcome.Err == nil
		return outcome
	})
}

// RemoveKeysOf removes every key of a user, who may go by any name that KeyQuery.User takes. It first ends the sessions
// of a person who has left the directory, since MinIO shows those only as long as it has a key or policy of theirs.
// The outcomes come with an error if a key that was made meanwhile, or under an earlier DN, still works.
func RemoveKeysOf(ctx context.Context, admin *client.Client, user string, now time.Time) ([]KeyOutcome, error) {
	if user == "" {
		return nil, iam.Errorf(iam.InvalidInput, "name the user whose keys are to be removed")
	}
	hasKeys := func(other Working) bool { return len(other.Keys) > 0 }
	listing, err := selectKeys(ctx, admin, KeyQuery{User: user})
	if errors.Is(err, iam.NoSuchUser) {
		inDirectory := checkNoOtherDNWorks(ctx, admin, user, "", now, hasKeys)
		return nil, cmp.Or(inDirectory, checkNoPluginUserHasKeys(ctx, admin, user), err)
	}
	if err != nil {
		return nil, err
	}
	accessKeys := make([]string, len(listing.Keys))
	for i, key := range listing.Keys {
		accessKeys[i] = key.AccessKey
	}
	var revoked client.Revoked
	if len(accessKeys) > 0 && iam.IsDN(user) && hasLeftDirectory(ctx, admin, listing.User) {
		// The keys must go in any case, and each outcome then says that sessions may remain.
		if ended, err := admin.RevokeSessions(ctx, listing.User); err == nil {
			revoked = ended
		}
	}
	outcomes := RemoveKeys(ctx, admin, accessKeys, now)
	var stillWorking []string
	for i, outcome := range outcomes {
		if outcome.Absent {
			outcomes[i].Err = nil // It has expired, or somebody else has removed it.
		}
		if working := outcome.StillWorking; working != nil {
			stillWorking, working.EndedSessions = working.Keys, revoked.Count
		}
	}
	madeMeanwhile := iam.Without(stillWorking, accessKeys)
	if len(madeMeanwhile) > 0 {
		return outcomes, iam.Errorf(iam.Conflict, "%s got %s while its keys were being removed",
			user, phrase.Count(len(madeMeanwhile), "new key")).
			WithHint("Stop whatever makes them, as by disabling the user, and remove them again.")
	}
	return outcomes, checkNoOtherDNWorks(ctx, admin, user, listing.User, now, hasKeys)
}

// hasLeftDirectory also holds for a DN that the directory now has in another letter case.
func hasLeftDirectory(ctx context.Context, admin *client.Client, dn string) bool {
	people, err := admin.LDAPUsers(ctx, []string{dn})
	return err == nil && people[dn].Name != dn
}

// checkNoPluginUserHasKeys is for a name that is nobody's, but may be a plugin user's without its prefix.
func checkNoPluginUserHasKeys(ctx context.Context, admin *client.Client, name string) error {
	user := iam.PluginUserPrefix + name
	listing, _ := admin.ServiceAccountSummaries(ctx, user) // If that fails too, the first failure says why.
	if len(listing.Keys) == 0 {
		return nil
	}
	return iam.Errorf(iam.Conflict, "there is no user %q, but the identity plugin's user %s has keys", name, user).
		WithHint("Run this again with that name.")
}

// recordUpdate brings the records of some keys of one user in line with what has been done to them.
type recordUpdate func(context.Context, *client.Client, ...iam.ServiceAccount) error

// stopKeys returns an outcome for each distinct key, in the order given.
func stopKeys(
	ctx context.Context, admin *client.Client, accessKeys []string, now time.Time,
	update recordUpdate, stop func(string) KeyOutcome,
) []KeyOutcome {
	admin.ExpectParallelReads(ctx)
	var outcomes []KeyOutcome
	seen := map[string]bool{}
	for _, accessKey := range accessKeys {
		if !seen[accessKey] {
			outcomes = append(outcomes, KeyOutcome{Key: iam.ServiceAccount{AccessKey: accessKey}})
		}
		seen[accessKey] = true
	}
	isOwn := func(outcome KeyOutcome) bool { return admin.SignsAs(ctx, outcome.Key.AccessKey) }
	stopThose := func(own bool) {
		each(ctx, outcomes, func(i int) {
			if accessKey := outcomes[i].Key.AccessKey; isOwn(outcomes[i]) == own {
				outcomes[i] = stop(accessKey)
				outcomes[i].Key.AccessKey = accessKey
				outcomes[i].explainAbsence(ctx, admin)
			}
		})
	}
	stopThose(false)
	if slices.ContainsFunc(outcomes, isOwn) {
		// The caller's own key goes last, since nothing can be done without it.
		confirmUpdates(ctx, outcomes)
		stopThose(true)
	}

	var users []*Working
	for i, outcome := range outcomes {
		if outcome.Key.ParentUser == "" {
			continue
		}
		known := slices.IndexFunc(users, func(user *Working) bool { return user.User == outcome.Key.ParentUser })
		if known < 0 {
			known, users = len(users), append(users, &Working{User: outcome.Key.ParentUser})
		}
		outcomes[i].StillWorking = users[known]
	}
	var confirming sync.WaitGroup
	confirming.Go(func() { confirmUpdates(ctx, outcomes) })
	each(ctx, users, func(i int) { *users[i] = StillWorking(ctx, admin, users[i].User, now) })
	confirming.Wait()
	// This is last, since a new record is enabled for a moment and would be listed as working.
	each(ctx, users, func(i int) { update.run(ctx, admin, users[i].User, outcomes) })
	return outcomes
}

// explainAbsence tells a key that does not exist from another kind of credential, which still signs in.
func (o *KeyOutcome) explainAbsence(ctx context.Context, admin *client.Client) {
	if errors.Is(o.Err, iam.ErrNotFound) {
		other := admin.RefuseOtherCredential(ctx, o.Key.AccessKey)
		o.Absent, o.Err = other == nil, cmp.Or(other, o.Err)
	}
}

// run deals with the keys of one user that have been disabled, or were so until they were removed.
func (update recordUpdate) run(ctx context.Context, admin *client.Client, user string, outcomes []KeyOutcome) {
	var keys []iam.ServiceAccount
	var last *KeyOutcome
	for i := range outcomes {
		outcome := &outcomes[i]
		if outcome.Key.ParentUser == user && outcome.Key.Status == iam.Disabled && outcome.Err == nil {
			keys, last = append(keys, outcome.Key), outcome
		}
	}
	if last != nil {
		last.RecordErr = update(ctx, admin, keys...)
	}
}

func confirmUpdates(ctx context.Context, outcomes []KeyOutcome) {
	each(ctx, outcomes, func(i int) {
		if outcome := &outcomes[i]; outcome.unconfirmed != nil {
			outcome.Key, outcome.Err = outcome.unconfirmed.Confirm(ctx)
			outcome.unconfirmed = nil
		}
	})
}

// each visits every item concurrently, even after an interruption, which each visit then reports for itself.
func each[Item any](ctx context.Context, items []Item, visit func(i int)) {
	_ = parallel.Each(context.WithoutCancel(ctx), transport.Parallelism, items,
		func(_ context.Context, i int, _ Item) error {
			visit(i)
			return nil
		})
}

// RotatedUser is what RotateUser did.
type RotatedUser struct {
	// User holds the new secret.
	iam.User
	Changed bool `json:"changed"`
	// WorkingKeys are the user's service accounts that still sign in. Whoever had the old secret may have made them.
	WorkingKeys []string `json:"workingKeys"`
	// Warnings say what may have escaped.
	Warnings []string `json:"-"`
}

// RotateUser replaces a user's secret, ends its sessions, and reports which of its keys still work.
// If the sessions cannot be ended, the result comes with the error and has Changed set, so that the secret is not lost.
func RotateUser(
	ctx context.Context, admin *client.Client, wanted client.NewSecret, now time.Time,
) (RotatedUser, error) {
	admin.ExpectParallelReads(ctx)
	user, err := admin.SetUserSecret(ctx, wanted)
	if err != nil {
		return RotatedUser{}, err
	}
	if admin.SignsAs(ctx, user.Name) {
		admin = admin.As(user.Name, user.SecretKey)
	}
	// The secret goes first, so that the old one cannot get another session.
	rotated := RotatedUser{User: user, Changed: true, WorkingKeys: []string{}}
	var revocation Revocation
	err = admin.EndSessions(ctx, user, func() { revocation = whatEscapes(ctx, admin, user.Name, now) })
	if err != nil {
		return rotated, fmt.Errorf("the secret of %q is replaced, but its sessions may still work: %w", user.Name, err)
	}
	rotated.WorkingKeys, rotated.Warnings = revocation.WorkingKeys, revocation.Warnings
	return rotated, nil
}
