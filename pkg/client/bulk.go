package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/internal/wire"
	"github.com/rcadm/rcadm/pkg/iam"
)

// Import writes many entries in one request, without looking first. A user or group without a Status only has its
// policies set, and nil Policies are left alone. It is not atomic: after an error, any part may have been written.
//
// It refuses a disabled key or group, which MinIO would switch on, and secrets on a connection that is not
// Confidential.
func (w Writer) Import(ctx context.Context, entries *iam.State, allowCleartext bool) error {
	c := w.client
	server, err := c.traits(ctx)
	if err != nil {
		return err
	}
	holdsSecrets, holdsDisabled := len(entries.ServiceAccounts) > 0, false
	for _, user := range entries.Users {
		holdsSecrets = holdsSecrets || user.Status != ""
	}
	for _, group := range entries.Groups {
		holdsDisabled = holdsDisabled || group.Status == iam.Disabled
	}
	for _, key := range entries.ServiceAccounts {
		holdsDisabled = holdsDisabled || key.Status != iam.Enabled
	}
	if holdsDisabled && server.Import.EnablesDisabled {
		return iam.Errorf(iam.Unsupported, "%s would enable the disabled keys and groups of an import", server.Title())
	}
	if err := c.checkConfidential(allowCleartext || !holdsSecrets); err != nil {
		return err
	}
	zipped, err := wire.WriteArchive(entries)
	if err != nil {
		return err
	}
	// Both answer 200 whatever failed. MinIO reports failures only on its second route, which early RustFS lacks.
	operation := wire.ImportIAMWithReport
	if server.Import.ReportsOnFirstRoute {
		operation.Path = wire.ImportIAM.Path
	}
	report, err := call(ctx, c, operation, nil, wire.Raw(zipped))
	if err != nil {
		return err
	}
	var failed []string
	for _, section := range slices.Sorted(maps.Keys(report.Failed)) {
		for _, entry := range report.Failed[section] {
			// MinIO sends {} for a reason.
			var reason string
			if json.Unmarshal(entry.Error, &reason) == nil && reason != "" {
				reason = ": " + reason
			}
			failed = append(failed, fmt.Sprintf("%s (%s%s)", entry.Name, section, reason))
		}
	}
	if len(failed) > 0 {
		return iam.Errorf(iam.Failed, "the server did not import %s", phrase.Some(failed, namesShown))
	}
	return nil
}

// RemoveUsers deletes users with their keys, sessions and memberships. Those that are gone already are no error.
// On MinIO one listing of sessions serves them all, where RemoveUser may take a key derivation for each.
func (w Writer) RemoveUsers(ctx context.Context, names []string) error {
	c := w.client
	server, err := c.traits(ctx)
	if err != nil {
		return err
	}
	var sessions []Session
	if server.Sessions.SurviveUserRemoval {
		sessions, err = c.Sessions(ctx, "")
	}
	hasSessions := usersOfSessions(sessions)
	unlisted := err != nil
	return forEach(ctx, names, func(ctx context.Context, _ int, name string) (err error) {
		if !server.Sessions.SurviveUserRemoval || unlisted || hasSessions[name] {
			err = c.RemoveUser(ctx, name)
		} else {
			err = send(ctx, c, wire.RemoveUser, byAccessKey(name), wire.None{})
		}
		if errors.Is(err, iam.ErrNotFound) {
			return nil
		}
		return err
	})
}

// CheckSignIn says whether the server accepts a user's or service account's secret. It needs no rights.
func (c *Client) CheckSignIn(ctx context.Context, accessKey, secretKey string) error {
	_, err := c.As(accessKey, secretKey).identity(ctx)
	// A policy can refuse only a request whose signature was right.
	return unlessDenied(err)
}
