/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A controller. It installs 16 explicit EVs as profile 1, waits until the device reports one of
 * them as bad, and denies it for good. The profile outlives the program. Needs CAP_NET_ADMIN.
 *
 *   mrc-example-deny-ev ADDRESS
 *   MRC_QP_EV_PROFILE_ID=1 mrc-example-write-imm ADDRESS RECEIVER
 */

#include <arpa/inet.h>
#include <mrc_ctl.h>
#include <stdio.h>
#include <string.h>

#include "common.h"

enum { FORMAT = 1, PROFILE = 1, EVS = 16 };

static void install_format(struct mrc_context *context) {
    struct mrc_ctl_ev_fmt_field label_and_port[] = {{16}, {16}};
    struct mrc_ctl_ev_fmt_profile_attr attr = {
        .profile_state = MRC_CTL_PROFILE_OFFLINE,
        .ev_fmt_mode = MRC_CTL_EV_FMT_MODE_STEV,
        .ev_fmt_op = {MRC_CTL_EV_FMT_OP_MODIFY_FIELDS, label_and_port, 2},
    };
    /* CUR_STATE keeps us from overwriting somebody else's. */
    const int mask = MRC_CTL_EV_FMT_PROFILE_STATE | MRC_CTL_EV_FMT_PROFILE_CUR_STATE |
                     MRC_CTL_EV_FMT_PROFILE_MODE | MRC_CTL_EV_FMT_PROFILE_OP;
    if (mrc_ctl_modify_ev_fmt_profile(context, FORMAT, &attr, mask)) {
        err(1, "cannot create format %d, which must be unused", FORMAT);
    }
    attr.profile_state = MRC_CTL_PROFILE_ONLINE;
    MUST(mrc_ctl_modify_ev_fmt_profile(context, FORMAT, &attr, MRC_CTL_EV_FMT_PROFILE_STATE) == 0);
}

static void install_profile(struct mrc_context *context, uint8_t port) {
    struct mrc_ctl_ev_op_entry entries[EVS];
    for (int i = 0; i < EVS; i++) {
        const uint32_t value = htonl((i + 1) << 16 | (0xc000 + i));
        entries[i] =
            (struct mrc_ctl_ev_op_entry){.ev = MRC_CTL_EV_UNPOPULATED, .ev_new.port = port};
        memcpy(entries[i].ev_new.val, &value, sizeof(value));
    }
    struct mrc_ctl_ev_profile_attr attr = {
        .profile_state = MRC_CTL_PROFILE_OFFLINE,
        .ev_mode = MRC_CTL_EV_MODE_EXP,
        .ev_fmt_profile_id = FORMAT,
        .ev_count = EVS,
        .ev_min_active = EVS / 4,
        .ev_event_mask = MRC_CTL_EV_ASSUMED_BAD,
        .ev_op = {MRC_CTL_EV_OP_REPLACE_EV, entries, EVS},
    };
    const int mask = MRC_CTL_EV_PROFILE_STATE | MRC_CTL_EV_PROFILE_CUR_STATE |
                     MRC_CTL_EV_PROFILE_MODE | MRC_CTL_EV_PROFILE_FMT_ID |
                     MRC_CTL_EV_PROFILE_COUNT | MRC_CTL_EV_PROFILE_MIN_ACTIVE |
                     MRC_CTL_EV_PROFILE_EVENT_MASK;
    if (mrc_ctl_modify_ev_profile(context, PROFILE, &attr, mask)) {
        err(1, "cannot create EV profile %d, which must be unused", PROFILE);
    }
    MUST(mrc_ctl_modify_ev_profile(context, PROFILE, &attr, MRC_CTL_EV_PROFILE_EV_OP) == 0);
    attr.profile_state = MRC_CTL_PROFILE_ONLINE;
    MUST(mrc_ctl_modify_ev_profile(context, PROFILE, &attr, MRC_CTL_EV_PROFILE_STATE) == 0);
}

static struct mrc_ctl_ev await_bad_ev(struct mrc_comp_channel *channel, struct mrc_cq *cq) {
    for (;;) {
        struct mrc_ctl_ev_event event;
        MUST(mrc_req_notify_cq(cq, 0) == 0);
        const int count = mrc_ctl_poll_ev_event(cq, 1, &event);
        MUST(count >= 0);
        if (count == 0) {
            void *cq_context;
            MUST(mrc_get_cq_event(channel, &cq, &cq_context) == 0);
            mrc_ack_cq_events(cq, 1);
        } else if (event.profile_id == PROFILE) {
            return event.ev;
        }
    }
}

static void deny(struct mrc_context *context, struct mrc_ctl_ev ev) {
    struct mrc_ctl_ev_op_entry entry = {.ev = ev, .state = MRC_CTL_EV_DENIED};
    struct mrc_ctl_ev_profile_attr attr = {.ev_op = {MRC_CTL_EV_OP_MODIFY_EV_STATE, &entry, 1}};
    MUST(mrc_ctl_modify_ev_profile(context, PROFILE, &attr, MRC_CTL_EV_PROFILE_EV_OP) == 0);
    printf("denied EV %02x%02x%02x%02x on port %u\n", ev.val[0], ev.val[1], ev.val[2], ev.val[3],
           ev.port);
}

int main(int argc, char **argv) {
    if (argc != 2) {
        errx(2, "usage: %s ADDRESS", argv[0]);
    }
    const struct device device = need_device(argv[1], true);
    struct mrc_context *context;
    struct mrc_comp_channel *channel;
    struct mrc_cq *cq;
    MUST(context = mrc_create_context(device.verbs, NULL));
    MUST(mrc_create_comp_channel(context, &channel) == 0);
    MUST(cq = mrc_ctl_create_ev_event_cq(context, EVS, NULL, channel, 0));

    install_format(context);
    install_profile(context, device.gid.port_num);
    printf("EV profile %d is online\n", PROFILE);
    fflush(stdout);

    deny(context, await_bad_ev(channel, cq));
    MUST(mrc_destroy_context(context) == 0);
    return 0;
}
