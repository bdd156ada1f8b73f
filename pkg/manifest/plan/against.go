package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/access/query"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/manifest"
)

// AgainstOptions tunes Against.
type AgainstOptions struct {
	// Server is whose reading of the policies counts. If it is nil, access is shown as the bundled server would
	// read it, with every further identity that would gain on the newest MinIO or RustFS.
	Server *backend.Server
	// Prune says that what the manifest stops naming will be deleted, and so can gain nothing.
	Prune bool
	// Now is the clock. Nil means time.Now.
	Now Clock
}

// Against returns how a manifest differs from an earlier one, and who gains and loses what by that.
// It contacts no server and reads no secret. Where the answer rests on a policy or group that only the server defines,
// or on what somebody did there by hand, it is a doubt, which counts as a gain.
func Against(earlier, wanted *manifest.Manifest, options AgainstOptions) (Report, error) {
	now := options.Now.now()
	servers := []*backend.Server{options.Server}
	if options.Server == nil {
		servers = backend.ForUnknownProduct()
	}
	pair := newManifestPair(earlier, wanted, servers[0])
	readings, err := pair.readings(servers, options.Prune, now)
	if err != nil {
		return Report{}, err
	}

	changes := firstDifference(readings, cmp.Or(wanted.WrittenFor, earlier.WrittenFor))
	changes = append(changes, diffSignIns(statedSignIns(earlier, wanted, servers[0]))...)
	changes = append(changes, changedFiles(earlier, wanted)...)
	for i := range changes {
		if changes[i].AccessKey == changes[i].Name {
			changes[i].AccessKey = "" // It only stands in for one that is yet to be generated.
		}
	}
	report := newReport(changes, nil, nil)
	report.Notes = append(report.Notes, pair.notes(readings[0], report.Summary)...)
	if len(pair.undefined) > 0 {
		exception := "not seen, since only the server can define it: " + phrase.Some(pair.undefined, namesShown)
		report.Exceptions = append(report.Exceptions, exception)
	}
	report.Access = append(compareAccess(now, readings...), pair.doubts(readings)...)
	sortByUrgency(report.Access)
	report.Access = withSentToken(report.Access, valueOrZero(earlier.Plugin).Setting.URL, wanted.Plugin)
	switch {
	case len(pair.inSharedFiles) > 0:
		report.Exceptions = append(report.Exceptions, "not compared: the policy files that both manifests read")
	case !report.Changed && (report.MayGain() || pair.startsStating()):
		report.Exceptions = append(report.Exceptions, "what it would change depends on the server")
	}
	return report, nil
}

// firstDifference returns the changes on the first server that has any, starting with the one that the manifest is
// written for. Translation can hide an edit from the others, as when it drops a pin that only MinIO needs.
func firstDifference(readings []accessSides, writtenFor *backend.Server) []Change {
	untranslated := slices.IndexFunc(readings, func(reading accessSides) bool {
		return writtenFor != nil && writtenFor.IsKindOf(reading.after.Server)
	})
	if untranslated > 0 {
		readings = slices.Concat(readings[untranslated:], readings[:untranslated])
	}
	for _, reading := range readings {
		if reading.when != "" || reading.guess != "" {
			continue
		}
		before, after := reading.withNewSecrets()
		changes := diffStates(before, after, reading.after.Server)
		if len(changes) > 0 {
			return changes
		}
	}
	return nil
}

// withNewSecrets returns the states to list changes between, with secrets that differ wherever their sources do.
func (s accessSides) withNewSecrets() (before, after *iam.State) {
	before, after = cloneState(s.before.State), cloneState(s.after.State)
	for _, accessKey := range s.handovers[byNewSecret] {
		setSecret(before, accessKey, unknownOtherSecret)
		setSecret(after, accessKey, "the new secret")
	}
	return before, after
}

// changedFiles returns the written files that would take an existing credential in a new way, or tell their
// applications another endpoint or region. A setting that is left out stays as the files have it.
func changedFiles(earlier, wanted *manifest.Manifest) []Change {
	var repointed fieldList
	repointed.value(FieldEndpoint, earlier.Endpoint, cmp.Or(wanted.Endpoint, earlier.Endpoint))
	repointed.value(FieldRegion, earlier.Region, cmp.Or(wanted.Region, earlier.Region))
	oldTargets, targets := targetsOf(earlier), targetsOf(wanted)
	files := map[string]fieldList{}
	for _, credential := range sortedNames(targets) {
		was, existed := oldTargets[credential]
		for _, target := range targets[credential] {
			fields, isListed := files[target.Path]
			if !isListed {
				fields = slices.Clone(repointed)
			}
			if existed && hasNewTarget(was, []manifest.Target{target}) {
				fields.value(FieldCredentials, "", credential)
			}
			files[target.Path] = fields
		}
	}
	var changes changeList
	for _, path := range sortedNames(files) {
		changes.add(entryID{KindFile, path}, true, true, files[path])
	}
	return changes
}

// targetsOf returns where each user and key is written, by what Manifest.State lists it under.
func targetsOf(m *manifest.Manifest) map[string][]manifest.Target {
	targets := map[string][]manifest.Target{}
	for name, user := range m.Users {
		targets[name] = user.Write
		for _, key := range user.Keys {
			targets[key.StateID(name)] = key.Write
		}
	}
	return targets
}

func readManifests(earlier, wanted *manifest.Manifest, server *backend.Server, now time.Time) (accessSides, error) {
	before, err := earlier.State(server, now)
	if err != nil {
		return accessSides{}, err
	}
	after, err := wanted.State(server, now)
	if err != nil {
		return accessSides{}, err
	}
	if err := keepUnstated(server, before, after, wanted); err != nil {
		return accessSides{}, err
	}
	sides := accessSides{
		before: &access.Snapshot{Server: server, State: before},
		after:  &access.Snapshot{Server: server, State: after},
	}
	was, will := statedSignIns(earlier, wanted, server)
	sides.before.Roles = was.roleSettings(nil).Roles(sides.before)
	sides.after.Roles = will.roleSettings(was).Roles(sides.after)
	return sides, nil
}

// statedSignIns follows Apply, which leaves alone a kind of setting that is not stated, and a provider's choice of
// policies.
func statedSignIns(earlier, wanted *manifest.Manifest, server *backend.Server) (before, after signIns) {
	was, will := query.RoleSettingsOf(earlier, server), query.RoleSettingsOf(wanted, server)
	for i, provider := range will.Providers {
		setting := wanted.Providers[provider.Name].Over(earlier.Providers[provider.Name].Setting)
		will.Providers[i] = client.ProviderOn(server, "", setting)
	}
	if wanted.Providers == nil {
		will.Providers = was.Providers
	}
	if !wanted.StatesPlugin {
		will.Plugin = was.Plugin
	}
	return signInsOf(was), signInsOf(will)
}

// keepUnstated follows Apply, which never deletes a bucket, and leaves alone what a bucket's entry does not state,
// and a key's description.
func keepUnstated(server *backend.Server, before, after *iam.State, wanted *manifest.Manifest) error {
	for id, key := range after.ServiceAccounts {
		key.Description = cmp.Or(key.Description, before.ServiceAccounts[id].Description)
		after.ServiceAccounts[id] = key
	}
	for name, was := range before.Buckets {
		entry := wanted.Buckets[name]
		will, err := entry.Over(server, was)
		if err != nil {
			return fmt.Errorf("bucket %s: %w", name, err)
		}
		if entry.Policy != nil {
			will.Policy = after.Buckets[name].Policy // That one is translated for the server.
		}
		after.Buckets[name] = will
	}
	return nil
}
