package backend

// rustfs is RustFS's history.
func rustfs() history {
	return history{
		product: RustFS, parse: parseSemantic, compare: compareSemantic, example: "rustfs@1.0.0-beta.8",
		oldest: "1.0.0-beta.8",
		base: withRustFSAdmin(Traits{
			Catalog:    rustfsCatalog(),
			Evaluation: rustfsEvaluation(),
			Validation: rustfsValidation(),
			Calls:      rustfsCalls(),
			Apply:      ApplyTraits{EditsGroupsWithoutLock: true, FailsToClearBesideWrites: true, ForgetsExpiredKeys: true},
			Builtins:   rustfsBuiltins(),

			BucketPolicies: rustfsBucketPolicies(),
			SideEffects:    []SideEffect{overwritesVersion(), importsBucketPolicy()},
		}),
		changes: []change{
			{"1.0.0-beta.11", all(checkVersionReads, scopeKeysToCaller)},
			{"1.0.0-beta.12", fixSetsAndRequestTags},
			{"1.0.0-rc.1", openAssumeRoleAndAddVersionKey},
			{"1.0.0-rc.2", addLockModeKey},
			{"1.0.0-rc.3", all(fixDates, protectUserNames, refusePrivateProviders, refuseUnknownPolicies)},
			{"1.0.0", all(separateVersionActions, keepDeletionDenies)},
			{"1.0.1", all(grantForcedDeletesOnlyByName, acceptWorkloadIssuers, addSecretRoute, needEveryClaimedPolicy)},
		},
	}
}
