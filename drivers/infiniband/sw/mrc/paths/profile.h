/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Within the floor: what its files need of each other. */
#ifndef MRC_PATHS_PROFILE_H
#define MRC_PATHS_PROFILE_H

#include "paths/paths.h"

/* Each takes a zeroed profile. The built-in one has id 0. */
int mrc_format_init(struct mrc_device *dev, struct mrc_profile *profile);
int mrc_ev_profile_init(struct mrc_device *dev, struct mrc_profile *profile);
int mrc_cc_profile_init(struct mrc_device *dev, struct mrc_profile *profile);
void mrc_ev_profile_release(struct mrc_profile *profile);
void mrc_cc_profile_release(struct mrc_profile *profile);

/* ev_table.c */
/* Makes the slots of a configuration: empty, generated, or one for each port. */
int mrc_ev_table_create(struct mrc_ev_table *table, const struct mrc_ev_config *config, u32 ports);
void mrc_ev_table_free(struct mrc_ev_table *table);
/* Denies, in a table that nobody uses yet, all that another denies. */
void mrc_ev_table_inherit(struct mrc_ev_table *table, const struct mrc_ev_table *old);

/* encap.c */
/* Works out what mrc_ev_entropy() needs, after the EVs or the layout have changed. */
void mrc_ev_survey(struct mrc_ev_profile *profile);

/* peer.c. The first two need the profile's lock, and the last takes it. */
void mrc_peers_forget_ev(struct mrc_ev_profile *profile, u32 slot, bool is_new);
void mrc_peers_use_policy(struct mrc_ev_profile *profile);
void mrc_peers_rescan(struct mrc_ev_profile *profile);
/* It is assumed bad, or should lead to the peer and cannot be verified. */
bool mrc_peer_path_is_bad(const struct mrc_peer *peer, u32 slot);

/* bad_path.c. The last two need softirqs off. */
void mrc_bad_paths_init(struct mrc_bad_paths *paths);
void mrc_bad_paths_release(struct mrc_bad_paths *paths);
void mrc_bad_paths_note(const struct mrc_peer *peer, u32 slot, bool bad);
/* Takes in what a peer knows, as it leaves. */
void mrc_bad_paths_settle(const struct mrc_peer *peer);

/* prefix.c */
int mrc_prefixes_init(struct mrc_prefixes *prefixes);
void mrc_prefixes_release(struct mrc_prefixes *prefixes);
/* Whether the profile serves this address and no other, so that all its EVs should end there. */
bool mrc_prefix_is_exclusive(const struct mrc_ev_profile *profile, const struct in6_addr *remote);

/* port_status.c */
void mrc_port_status_init(struct mrc_port_status *status, u32 down_ports);

#endif /* MRC_PATHS_PROFILE_H */
