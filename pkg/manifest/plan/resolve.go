package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"

	"github.com/rcadm/rcadm/internal/parallel"
	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/grant"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/manifest"
)

// resolver lays a manifest over a server's state, to find the state that the server should reach.
type resolver struct {
	*plan
	manifest *manifest.Manifest
	// untranslated is the manifest as its author wrote it.
	untranslated *manifest.Manifest
	// endpoint is the server's address, which files get unless the manifest gives another.
	endpoint string

	faults manifest.Faults
	// remedy is an option that would remove some of the faults.
	remedy iam.Remedy
	// origins holds every entry that the manifest names.
	origins map[entryID]origin
	// generatedKeys says of each generated access key whether it is for a Create or a Rotate.
	generatedKeys map[string]Action
	// currentKeys holds the access key that each entry ends up with, by the entry's title.
	currentKeys map[string]string
	// givenSecrets holds the manifest's secrets that could be read, by access key.
	givenSecrets map[string]string
	// filesWithOtherEndpoint lists the files that hold the right credential, but another address for the server.
	filesWithOtherEndpoint []string
	// staleFiles lists the files that hold another credential than their entry's, and cannot be repaired.
	staleFiles []string
	// deadFiles lists those of them whose credential the server has lost, so that their applications cannot sign in.
	deadFiles []string
	// missingFiles lists the files that lack their entry's credential, whose secret is not known.
	missingFiles []string
	// places holds every target, by the path that it stages to.
	places map[string]target
	// withheldKeys lists the keys that are not made because somebody may have revoked them.
	withheldKeys []string
	// doubtfulFiles lists the files of those of them that may only have been written for another server.
	doubtfulFiles []string
	// renewedElsewhere lists the keys whose successors another run has saved in other files than these.
	renewedElsewhere []string
	// blockedRenewals lists the working keys that are due, and that a disabled key of their name keeps from renewal.
	blockedRenewals []string
	undone          undoneTranslations
	// unnamedKeysOfPeople remembers indexUnnamedKeysOfPeople.
	unnamedKeysOfPeople func() map[string][]iam.ServiceAccount
	// changedGrants are those of the users and groups whose grants change.
	changedGrants []grant.Grant
}

// origin is the place in the manifest that an entry comes from.
type origin struct {
	at manifest.Position
	// policyMistakes are those of the entry's policy. They are faults only if the entry has to be written.
	policyMistakes manifest.Faults
	// hasDocument is true if the entry spells that policy out, and does not give it as grants.
	hasDocument bool
}

// planManifest reads the server and returns what would bring it in line with the manifest. It sends no write.
// Without needSecrets, a secret that cannot be read is only noted, and the plan must not be run.
func planManifest(
	ctx context.Context, admin *client.Client, wanted *manifest.Manifest, options ApplyOptions, needSecrets bool,
) (*resolver, error) {
	stateOptions := client.StateOptions{AllowCleartext: options.AllowCleartext}
	if needSecrets {
		stateOptions.KeysOf = keysNeeded(wanted, options.Prune)
	}
	read := func() (current *snapshot, err error) {
		var settings serverSignIns
		err = parallel.All(
			func() (err error) { current, err = readSnapshot(ctx, admin, stateOptions, options.Now); return err },
			func() (err error) {
				if wanted.StatesSignIns() {
					settings, err = readSignInsToChange(ctx, admin)
				}
				if !needSecrets {
					return err // A pull request's job may not read them, and must still see the rest of its plan.
				}
				return cmp.Or(err, settings.unread)
			},
		)
		if err != nil {
			return nil, err
		}
		current.signIns = settings
		return current, nil
	}
	current, err := withNamedBuckets(ctx, admin, wanted, read)
	// A preview reads all keys only to count those that the manifest does not manage.
	keysAreHidden := !needSecrets && errors.Is(err, iam.AccessDenied)
	if keysAreHidden {
		stateOptions.KeysOf = keysNeeded(wanted, options.Prune)
		current, err = withNamedBuckets(ctx, admin, wanted, read)
	}
	if err != nil {
		return nil, err
	}
	r := newResolver(current, wanted, options)
	if keysAreHidden {
		r.exceptions.addf("not counted: the keys of others, which the caller may not list")
	}
	return r, r.makePlan(ctx, options.Getenv, needSecrets)
}

func newResolver(current *snapshot, wanted *manifest.Manifest, options ApplyOptions) *resolver {
	r := &resolver{
		plan: newPlan(current, options.Options), manifest: wanted, untranslated: wanted, endpoint: options.Endpoint,
		origins: map[entryID]origin{}, generatedKeys: map[string]Action{}, givenSecrets: map[string]string{},
		currentKeys: map[string]string{}, places: map[string]target{},
	}
	r.unnamedKeysOfPeople = sync.OnceValue(r.indexUnnamedKeysOfPeople)
	return r
}

func (r *resolver) makePlan(ctx context.Context, getenv func(string) string, needSecrets bool) error {
	if err := r.resolveDirectory(ctx); err != nil {
		return err
	}
	r.readSecrets(getenv, needSecrets)
	if err := r.current.compareSecretsBySigningIn(ctx, r.givenSecrets); err != nil {
		return err
	}
	if r.manifest.StatesSignIns() && r.current.signIns.unread == nil {
		r.resolveSignIns(r.current.signIns, getenv, needSecrets)
		r.discoverIssuers = sync.OnceValue(func() client.Issuers {
			return r.current.admin.DiscoverIssuers(ctx, r.current.server, r.signIns.stated.providers())
		})
		r.disableKeysOfFormerIssuers()
	}
	r.resolve()
	for _, change := range r.changes {
		if err := r.checkDirectoryAllows(change); err != nil {
			return err
		}
	}
	if err := r.faults.Err(); err != nil {
		return iam.AsError(err).WithRemedy(r.remedy, "")
	}
	if err := r.checkTranslationsStay(); err != nil {
		return err
	}
	if err := r.checkAddedPoliciesKeepUp(); err != nil {
		return err
	}
	if err := r.checkRoleMayWriteKeys(!needSecrets); err != nil {
		return err
	}
	if err := r.checkRenewalsEscapeNoDeny(ctx); err != nil {
		return err
	}
	r.noteGrantCaveats(ctx)
	if needSecrets {
		if err := r.learnRegion(ctx); err != nil {
			return err
		}
	}
	r.allowForUnreadSignIns()
	if err := r.protectRoles(ctx); err != nil {
		return err
	}
	return r.checkInterruptions(ctx)
}

// keysNeeded says whose keys must be read. Nil means everyone's, which are needed
// if they may be pruned, may clash with a fixed access key, or belong to a DN that the server spells otherwise.
func keysNeeded(wanted *manifest.Manifest, prune bool) func(user string) bool {
	if prune || wanted.LDAP {
		return nil
	}
	for _, user := range wanted.Users {
		if slices.ContainsFunc(user.Keys, func(key manifest.Key) bool { return key.AccessKey != "" }) {
			return nil
		}
	}
	return func(user string) bool { return len(wanted.Users[user].Keys) > 0 }
}

func (r *resolver) readSecrets(getenv func(string) string, needSecrets bool) {
	if getenv == nil {
		getenv = os.Getenv
	}
	var unread []string
	read := func(accessKey string, source *manifest.Secret) {
		if source == nil {
			return
		}
		secret, err := source.Read(getenv)
		switch {
		case err == nil:
			r.givenSecrets[accessKey] = secret
		case needSecrets:
			r.faults.Add(source.At, err)
		default:
			unread = append(unread, fmt.Sprintf("%s (%s)", accessKey, err))
		}
	}
	for _, name := range sortedNames(r.manifest.Users) {
		user := r.manifest.Users[name]
		read(name, user.Secret)
		for _, key := range user.Keys {
			read(key.AccessKey, key.Secret)
		}
	}
	if len(unread) > 0 {
		r.notes.addf("apply will need these secrets, which were not compared: %s", phrase.Some(unread, namesShown))
		r.exceptions.addf("not compared: %s", phrase.Count(len(unread), "secret"))
	}
}

func (r *resolver) resolve() {
	for _, path := range r.manifest.Format1Exports {
		r.notes.addf(`%s is an export of format 1, so it enables nothing and lengthens no key's life; `+
			`delete its lines "status: enabled" and "expiry: never", or export again`, path)
	}
	r.expandGrants()
	r.resolveBuckets()
	r.resolvePolicies()
	r.resolveGroups()
	r.resolveUsers()
	r.resendUncomparedSecrets(r.givenSecrets)
	r.checkReferences()
	if r.options.Prune {
		r.prune(r.named())
	}
	r.resolveGrantPolicies()
	r.keepSuspensions(r.named())
	r.releaseHolds(r.named())

	r.noteKeysOfNewUsers()
	r.listChanges()
	r.validateChanges()
	r.noteBucketChanges()
	r.noteWeakDenies()
	r.hideGeneratedAccessKeys()
	r.listRetirements()
	r.listFiles()
	if len(r.withheldKeys) > 0 {
		r.exceptions.addf("without a working key: %s", phrase.Some(r.withheldKeys, namesShown))
	}
	if len(r.blockedRenewals) > 0 {
		r.exceptions.addf("due, and not renewed: %s", phrase.Some(r.blockedRenewals, namesShown))
	}
}

// named returns the entries that the manifest stands for.
func (r *resolver) named() entrySet {
	named := entrySet{}
	for id := range r.origins {
		named[id] = true
	}
	return named
}

// advise returns the end of a note that suggests an edit of the manifest, if there is one to edit.
func (r *resolver) advise(edit string) string {
	if r.isOnboarding {
		return ""
	}
	return edit
}

// resolveStatus keeps the server's status unless the manifest states one,
// so that what somebody has disabled does not come back unasked.
func (r *resolver) resolveStatus(title string, stated, current iam.Status) iam.Status {
	if stated == "" && current == iam.Disabled {
		r.notes.addf("%s is disabled on the server and stays so%s",
			title, r.advise(`; "status: enabled" would enable it`))
		if r.isOnboarding {
			r.exceptions.addf("disabled, and left so: %s", title)
		}
	}
	return cmp.Or(stated, current, iam.Enabled)
}

// checkReferences checks only the users and groups whose lists change. The others may keep an attachment
// to a policy that is gone, so that an export of them still applies.
func (r *resolver) checkReferences() {
	changed := manifest.Manifest{Users: maps.Clone(r.manifest.Users), Groups: maps.Clone(r.manifest.Groups)}
	maps.DeleteFunc(changed.Users, func(name string, _ manifest.User) bool {
		before := r.current.Users[name]
		after := r.desired.Users[name]
		return slices.Equal(before.Policies, after.Policies) && slices.Equal(before.Groups, after.Groups)
	})
	maps.DeleteFunc(changed.Groups, func(name string, _ manifest.Group) bool {
		return slices.Equal(r.current.Groups[name].Policies, r.desired.Groups[name].Policies)
	})
	undefined := changed.UndefinedReferences(r.desired, "is neither in the manifest nor on the server")
	r.faults = append(r.faults, undefined...)
}

func (r *resolver) validateChanges() {
	for _, change := range r.changes {
		from := r.origins[change.id]
		if change.Action != Delete && len(from.policyMistakes) > 0 {
			r.faults = append(r.faults, from.policyMistakes...)
			continue
		}
		if err := r.validateChange(change); err != nil {
			r.faults.Add(from.at, fmt.Errorf("%s %s: %w", change.Kind, change.Name, err))
			r.remedy = cmp.Or(r.remedy, remedyOf(err))
		}
	}
}

// hideGeneratedAccessKeys keeps a plan the same from run to run: each run generates other access keys.
func (r *resolver) hideGeneratedAccessKeys() {
	for i, change := range r.changes {
		if action, generated := r.generatedKeys[change.AccessKey]; generated {
			r.changes[i].Action = action
			r.changes[i].AccessKey = ""
		}
	}
}
