// SPDX-License-Identifier: BSD-2-Clause
#include "yaml/text.h"

#include <fmt/core.h>
#include <yaml-cpp/emitter.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <sstream>

namespace mrc::yaml {
namespace {

// Both are far beyond what a file of settings needs.
constexpr size_t kDeepest = 16;
constexpr size_t kMostKeys = 256;

BadInput too_many_values(size_t most, int line) {
    return BadInput(
        fmt::format("too many values; the limit is {}, counting each use of an anchor", most),
        line);
}

BadInput nested_too_deeply(int line) {
    return BadInput("this is nested too deeply", line);
}

// YAML::Node takes several times the memory, accepts duplicate keys and does not bound aliases.
class Builder : public YAML::EventHandler {
public:
    explicit Builder(size_t most_values) : most_values_(most_values) {}

    Value take() { return std::move(document_); }

    void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
    void OnDocumentEnd() override {}

    void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
        open(Value(), mark, anchor);
        close();
    }
    void OnScalar(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  const std::string& text) override {
        open(Value(text), mark, anchor);
        close();
    }
    void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
        const auto found = anchored_.find(anchor);
        if (found == anchored_.end()) {
            throw BadInput("an alias is inside its own anchor", mark.line + 1);
        }
        spend(found->second.cost, mark.line + 1);
        open(found->second.value, mark, YAML::NullAnchor);
        close();
    }
    void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                         YAML::EmitterStyle::value /*style*/) override {
        open(Value::list(), mark, anchor);
    }
    void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                    YAML::EmitterStyle::value /*style*/) override {
        open(Value::map({}), mark, anchor);
    }
    void OnSequenceEnd() override { close(); }
    void OnMapEnd() override { close(); }

private:
    struct Unfinished {
        Value value;
        YAML::anchor_t anchor;
        size_t spent_before;
        bool awaits_value = false;
    };
    struct Anchored {
        Value value;
        size_t cost;
    };

    void spend(size_t cost, int line) {
        spent_ += cost;
        if (spent_ > most_values_) {
            throw too_many_values(most_values_, line);
        }
    }

    void open(Value value, const YAML::Mark& mark, YAML::anchor_t anchor) {
        value.line = mark.line + 1;
        if (stack_.size() == kDeepest) {
            throw nested_too_deeply(value.line);
        }
        const size_t spent_before = spent_;
        spend(1 + value.text.size() / sizeof(Value), value.line);
        stack_.push_back({std::move(value), anchor, spent_before});
    }

    void close() {
        Unfinished done = std::move(stack_.back());
        stack_.pop_back();
        if (done.anchor != YAML::NullAnchor) {
            const size_t cost = spent_ - done.spent_before;
            spend(cost, done.value.line);
            anchored_[done.anchor] = {done.value, cost};
        }
        if (stack_.empty()) {
            document_ = std::move(done.value);
        } else if (stack_.back().value.type == Value::Type::list) {
            stack_.back().value.append(std::move(done.value));
        } else {
            put_in_map(stack_.back(), std::move(done.value));
        }
    }

    static void put_in_map(Unfinished& map, Value part) {
        std::vector<Member>& members = map.value.members;
        if (map.awaits_value) {
            // The parser puts a missing value where the next token is.
            part.line = part.type == Value::Type::null ? members.back().line : part.line;
            members.back().value = std::move(part);
        } else if (part.type != Value::Type::string) {
            throw BadInput("a key must be a word", part.line);
        } else if (map.value.find(part.text)) {
            throw BadInput(fmt::format("the key '{:.100}' is given twice", part.text), part.line);
        } else if (members.size() == kMostKeys) {
            throw BadInput(fmt::format("too many keys; the limit is {}", kMostKeys), part.line);
        } else {
            members.push_back({std::move(part.text), Value(), part.line});
        }
        map.awaits_value = !map.awaits_value;
    }

    size_t most_values_;
    std::vector<Unfinished> stack_;
    std::map<YAML::anchor_t, Anchored> anchored_;
    size_t spent_ = 0;
    Value document_;
};

// yaml-cpp holds every token between a pair of brackets before it reports the first value, so
// Builder's limits would come too late. Comments count as well, and the bounds leave room for them.
void check_punctuation(std::string_view text, size_t most_values) {
    constexpr size_t kMostUnclosed = 10000;
    int line = 1;
    size_t values = 0;
    size_t unclosed = 0;
    for (const char byte : text) {
        const bool opens = byte == '[' || byte == '{';
        line += byte == '\n';
        unclosed -= unclosed > 0 && (byte == ']' || byte == '}');
        if (opens && ++unclosed > kMostUnclosed) {
            throw nested_too_deeply(line);
        }
        if ((opens || byte == ',') && ++values > most_values) {
            throw too_many_values(most_values, line);
        }
    }
}

std::string_view line_at(std::string_view text, int index) {
    for (; index > 0 && text.find('\n') != std::string_view::npos; --index) {
        text.remove_prefix(text.find('\n') + 1);
    }
    return text.substr(0, text.find('\n'));
}

std::string hint_for(std::string_view text, std::string_view line) {
    if (const size_t at = text.find("\u00a0"); at != std::string_view::npos) {
        return fmt::format("; line {} has a no-break space",
                           1 + std::ranges::count(text.substr(0, at), '\n'));
    }
    return line.starts_with('\t') ? "; indent with spaces, not tabs" : "";
}

void emit_to(YAML::Emitter& out, const Value& value, FitsOneLine fits_one_line) {
    if (value.type == Value::Type::null) {
        out << YAML::Null;
    } else if (value.is_scalar()) {
        out << value.text;
    } else if (value.type == Value::Type::list) {
        out << (fits_one_line(value) ? YAML::Flow : YAML::Block) << YAML::BeginSeq;
        for (const Value& item : value.items) {
            emit_to(out, item, fits_one_line);
        }
        out << YAML::EndSeq;
    } else {
        out << (fits_one_line(value) ? YAML::Flow : YAML::Block) << YAML::BeginMap;
        for (const Member& member : value.members) {
            out << YAML::Key << member.key << YAML::Value;
            emit_to(out, member.value, fits_one_line);
        }
        out << YAML::EndMap;
    }
}

}  // namespace

Value parse(std::string text, size_t most_values) {
    // YAML ends a line at a lone CR too, but yaml-cpp would let a comment run on. NUL is UTF-16's.
    for (size_t at = text.find('\r'); at != std::string::npos; at = text.find('\r', at + 1)) {
        const bool lone = at + 1 == text.size() || (text[at + 1] != '\n' && text[at + 1] != '\0');
        text[at] = lone ? '\n' : '\r';
    }
    check_punctuation(text, most_values);
    std::istringstream stream(std::move(text));
    try {
        YAML::Parser parser(stream);
        Builder first(most_values);
        parser.HandleNextDocument(first);
        // A stray "---" at the end starts a second document with nothing in it.
        Builder second(most_values);
        parser.HandleNextDocument(second);
        if (const Value surplus = second.take(); surplus.type != Value::Type::null || parser) {
            throw BadInput("a file holds one YAML document, and another starts here", surplus.line);
        }
        return first.take();
    } catch (const YAML::Exception& error) {
        // With escapes, as the fault is often a character that cannot be seen.
        const std::string_view line = line_at(stream.view(), error.mark.line);
        throw BadInput(fmt::format("this is not valid YAML: {}, at {:?}{}", error.msg,
                                   line.substr(0, 100), hint_for(stream.view(), line)),
                       error.mark.line + 1);
    }
}

std::string emit(const Value& value, FitsOneLine fits_one_line) {
    YAML::Emitter out;
    emit_to(out, value, fits_one_line);
    return std::string(out.c_str()) + "\n";
}

}  // namespace mrc::yaml
