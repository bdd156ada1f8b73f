package plan

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"

	"github.com/rcadm/rcadm/internal/keyid"
	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/internal/secretfile"
	"github.com/rcadm/rcadm/pkg/manifest"
)

// readTargets reads an entry's files. Where a file has several places, one that holds any of the access keys is
// the entry's, whatever somebody has renamed it to.
func (r *resolver) readTargets(written []manifest.Target, owner secretfile.Owner, accessKeys ...string) []target {
	targets := make([]target, len(written))
	for i, entry := range written {
		place := target{at: entry.At, Target: placeOf(entry, owner)}
		place.Endpoint, place.Region = r.manifest.Endpoint, r.manifest.Region
		for _, accessKey := range accessKeys {
			place.Owner.AccessKey = accessKey
			if held, err := place.Read(); err == nil && held.AccessKey == accessKey {
				break
			}
		}
		var err error
		place.held, err = place.Read()
		r.faults.Add(entry.At, err)
		place.staged = place.Staged()
		r.claimPlace(place)
		targets[i] = place
	}
	return targets
}

func placeOf(entry manifest.Target, owner secretfile.Owner) secretfile.Target {
	return secretfile.Target{
		Path: entry.Path, Format: secretfile.Format(entry.Format), Owner: owner,
		Layout: secretfile.Layout{Name: entry.Name, Namespace: entry.Namespace, Keys: entry.Keys},
	}
}

// claimPlace refuses two entries whose names give them the same profile or remote in one file.
func (r *resolver) claimPlace(place target) {
	if first, taken := r.places[place.StagedPath()]; taken {
		r.faults.Addf(place.at, "this would take the same place in %s as the entry at %s; give one a name",
			place.Path, first.at)
	}
	r.places[place.StagedPath()] = place
}

// addDelivery plans to write a credential to its files, or to return it if it is generated and has none.
func (r *resolver) addDelivery(credential *delivery) {
	if len(credential.targets) == 0 && !credential.generated {
		return
	}
	credential.Endpoint = r.endpoint
	for i, place := range credential.targets {
		if place.held.IsPresent() && place.held.SecretKey != credential.SecretKey && !r.isOwn(place) {
			credential.targets[i].keepCopy = true
			r.notes.addf("%s holds the credential %s of %s, which will be kept beside it under a hidden name",
				place.Path, place.held.AccessKey, cmp.Or(place.held.Endpoint, "another server"))
		}
		r.faults.Add(place.at, place.Check(credential.Credentials))
		if place.LeavesOldSecret(credential.Credentials) && !hasTwin(credential.targets, i) {
			r.notes.addf("another entry of %s keeps the old secret of %s", place.Path, credential.title)
		}
	}
	r.deliveries = append(r.deliveries, credential)
}

// hasTwin reports whether another of a credential's targets is in the same file as this one.
func hasTwin(targets []target, i int) bool {
	isInFile := func(other target) bool { return other.Path == targets[i].Path }
	return slices.ContainsFunc(targets[:i], isInFile) || slices.ContainsFunc(targets[i+1:], isInFile)
}

// learnRegion gives the files that are to be written the region that the server insists on, if it has one.
func (r *resolver) learnRegion(ctx context.Context) error {
	hasFiles := func(credential *delivery) bool { return len(credential.targets) > 0 }
	if r.manifest.Region != "" || !slices.ContainsFunc(r.deliveries, hasFiles) {
		return nil
	}
	region, err := r.current.admin.Region(ctx)
	for _, credential := range r.deliveries {
		credential.Region = region
	}
	return err
}

// isOwn reports whether the target holds a credential that the server has for the target's own entry.
func (r *resolver) isOwn(place target) bool {
	accessKey := place.held.AccessKey
	if key, isKey := r.current.ServiceAccounts[accessKey]; isKey {
		isFixedKey := accessKey == place.Owner.AccessKey && r.namesThisServer(place.held)
		return key.ParentUser == place.Owner.User && (key.Name == place.Owner.KeyName || isFixedKey)
	}
	_, isUser := r.current.Users[accessKey]
	return isUser && accessKey == place.Owner.AccessKey && r.namesThisServer(place.held)
}

func (r *resolver) namesThisServer(saved secretfile.Credentials) bool {
	return saved.Endpoint == r.endpoint || saved.Endpoint != "" && saved.Endpoint == r.manifest.Endpoint
}

// hasVanished reports whether saved credentials are for this server, which does not have them.
// Servers that run in process have no endpoint to tell them apart, so there it is never known.
func (r *resolver) hasVanished(saved secretfile.Credentials) bool {
	return saved.AccessKey != "" && saved.Endpoint != "" && r.namesThisServer(saved) &&
		!hasCredential(r.current.State, saved.AccessKey)
}

// mayBeAnotherServers reports whether a saved key that this server lacks may never have been here. Another endpoint
// does not prove that: an application may have its own address for a server, and a sync leaves the old one in files.
// Without an endpoint, a key counts as this server's if rcadm generated it or the entry states it.
func (r *resolver) mayBeAnotherServers(saved secretfile.Credentials, statedKey string) bool {
	if saved.Endpoint == "" {
		return saved.AccessKey != statedKey && !keyid.Of(saved.AccessKey).IsMarked()
	}
	return !r.namesThisServer(saved)
}

// repairFiles plans to rewrite those files of an existing credential that lack it. It takes the secret from the
// manifest, a staged file or another of the files, and reports whether all of them will hold the credential.
// serverSecret is what the server will hold, if that is known. The remedy completes the note about a lost secret.
func (r *resolver) repairFiles(credential *delivery, serverSecret, remedy string) bool {
	learnSecret := func(saved secretfile.Credentials) bool {
		holds := saved.AccessKey == credential.AccessKey && saved.SecretKey != "" &&
			!secretsDiffer(saved.SecretKey, serverSecret)
		if holds {
			credential.SecretKey = saved.SecretKey
		}
		return holds
	}
	var lacking []target
	for _, place := range credential.targets {
		if learnSecret(place.held) {
			if r.isAsStated(place) {
				continue
			}
			credential.Replaces = credential.AccessKey // So the file keeps an endpoint that the manifest leaves out.
		}
		lacking = append(lacking, place)
		if learnSecret(place.staged) {
			credential.Replaces = place.staged.Replaces
		}
		if usual, err := withoutLayout(place.Target).Read(); err == nil {
			learnSecret(usual)
		}
	}
	if len(lacking) == 0 {
		return true
	}
	if credential.SecretKey == "" {
		r.noteLostSecret(credential.title, lacking, remedy)
		return false
	}
	credential.targets = lacking
	credential.reachesNewPlace = slices.ContainsFunc(lacking, func(place target) bool {
		return !place.holdsInPlace(credential.AccessKey)
	})
	r.addDelivery(credential)
	return true
}

// withoutLayout returns the target as it was before the manifest named it or its keys.
func withoutLayout(place secretfile.Target) secretfile.Target {
	place.Layout = secretfile.Layout{}
	return place
}

// isAsStated reports whether a file that holds the right credential has all else that the manifest says of it.
// An endpoint that the manifest leaves out stays as the file has it: one server may have several addresses.
func (r *resolver) isAsStated(place target) bool {
	if place.Endpoint == "" && place.held.Endpoint != "" && r.endpoint != "" && place.held.Endpoint != r.endpoint {
		r.filesWithOtherEndpoint = append(r.filesWithOtherEndpoint, place.Path)
	}
	statesNothing := place.Name+place.Namespace+place.Endpoint+place.Region == ""
	return statesNothing || place.Holds(secretfile.Credentials{
		AccessKey: place.held.AccessKey, SecretKey: place.held.SecretKey,
	})
}

func (r *resolver) noteLostSecret(title string, lacking []target, remedy string) {
	var problems []string
	for _, place := range lacking {
		if place.held.AccessKey == "" {
			problems = append(problems, "its secret in "+place.Path+" is missing")
			r.missingFiles = append(r.missingFiles, place.Path)
			continue
		}
		problems = append(problems, place.Path+" holds another credential")
		r.staleFiles = append(r.staleFiles, place.Path)
		if r.isDead(place.held) {
			r.deadFiles = append(r.deadFiles, place.Path)
		}
	}
	r.notes.addf("%s exists and was not replaced, but %s; restore the file, or %s",
		title, strings.Join(problems, " and "), remedy)
}

// isDead reports whether saved credentials are for this server, and are known not to sign in there.
func (r *resolver) isDead(saved secretfile.Credentials) bool {
	key, isKey := r.current.ServiceAccounts[saved.AccessKey]
	hasOtherSecret := secretsDiffer(saved.SecretKey, r.current.secretOf(saved.AccessKey))
	hasExpired := isKey && expired(key, r.current.readAt)
	return r.hasVanished(saved) || r.namesThisServer(saved) && (hasOtherSecret || hasExpired)
}

// listFiles adds a change for each file that is to be written.
func (r *resolver) listFiles() {
	if len(r.filesWithOtherEndpoint) > 0 {
		unless := `the manifest gives "endpoint"`
		if r.isOnboarding {
			unless = "you give the application's endpoint"
		}
		r.notes.addf("these files name another endpoint than %s, and keep it unless %s: %s",
			r.endpoint, unless, phrase.Some(r.filesWithOtherEndpoint, namesShown))
	}
	if len(r.missingFiles) > 0 {
		r.exceptions.addf("not written, since the key is not new: %s", phrase.Some(r.missingFiles, namesShown))
	}
	if len(r.staleFiles) > 0 {
		r.exceptions.addf("holding another credential than the server's: %s", phrase.Some(r.staleFiles, namesShown))
	}
	var changes changeList
	for _, credential := range r.deliveries {
		var fields fieldList
		fields.value(FieldCredentials, "", credential.title)
		for _, place := range credential.targets {
			_, err := os.Stat(place.Path)
			changes.add(entryID{KindFile, place.Path}, err == nil, true, fields)
		}
	}
	r.changes = append(r.changes, changes...)
	for _, place := range r.places {
		// A staged secret of another server may be the only copy.
		isOurs := hasCredential(r.current.State, place.staged.AccessKey) || r.hasVanished(place.staged)
		if isOurs {
			r.leftStaged = append(r.leftStaged, place)
		}
	}
}
