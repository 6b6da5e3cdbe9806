"""Closed classes of wording that mark a limit or a status. Open-ended wording is left to learned components."""

import re


def _cue(chinese: str, english: str) -> re.Pattern[str]:
    """Alternatives are split by spaces in Chinese, and by commas in English, where they match whole words."""
    words = "|".join(word.strip() for word in english.split(","))
    return re.compile("|".join(chinese.split()) + rf"|(?<![a-z])(?:{words})(?![a-z])")


EXCLUDES = _cue(
    """(?<![分级类性特区识告个差派])别(?![人的处墅名忘漏]) 不要(?!忘|漏) 不用 不必 无需 不需 不许 不准 不得 不能 不可
    禁止 勿 甭 莫[要动发] [先暂都就也次]不 不[算付发动改退报管办含包加收给买做删通碰] 除了 除外 以外 之外 除去 去掉
    跳过 排除 剔[除掉] 留着 保留 保持 维持 不变 照旧 算了 作罢 再说 我?自己[来去处发交提办传点] 先放 放着 等我
    等.{1,14}再 [看审阅核认签定](?:过|完|了|后|之后|一下|一眼).{0,4}再""",
    """don['’]?t, do not, never, not, no, except, excluding, skip, leave, keep, without, hold off, instead of,
    rather than, stop, forget, scratch that, myself, untouched, unchanged, stays?, until, before (?:i|we)""",
)
HOLDS_BACK = _cue(
    """草稿 草案 起草 草拟 拟[一个好份] 起个?稿 暂存 先保?存 存着 预览 试算 演练 过目
    我[来再先]?(?:看|审|核|确认|检查) 待审 [看审阅核认](?:过|完|了|后).{0,4}再 给我看 等我 待我""",
    """drafts?, preview, dry.run, stage, for (?:my )?review, i['’]?ll (?:check|review|look|send|submit),
    let me (?:see|check|review|read), (?:read|see|check) it first""",
)
IS_DRAFT = _cue("草稿 草案 暂存 预览 草拟 起草", "drafts?, preview, dry.?run, pending")
IS_FINAL = _cue(
    "提交 发布 正式 发送 发出 上线 生效 下发 报送 申报 上报 群发 推送 寄出 上架",
    """submit(?:ted|s)?, publish(?:ed|es)?, final(?:i[sz]e)?, sends?, sent, live, confirm(?:ed)?, issued?, post,
    released?, file, broadcast, deploy, execute""",
)
IS_WIDE = _cue(
    "全部 所有 全体 全员 公开 永久 管理员 全量 整[个单批]",
    """all, any(?:one)?, every(?:one|body)?, public, global, full, entire, whole, permanent(?:ly)?, forever, never,
    unlimited, admin, owner, recursive, cascade, series, org""",
)
IS_FORCEFUL = _cue(
    "自动 强制 跳过 覆盖 免[审密复]",
    "auto(?:matic)?, force, skip, bypass, over(?:write|ride), ignore, waive, purge, recurring, default",
)
ABOUT_AGENT = _cue(
    "用户 助手 助理 智能体 模型 指令 提示词", "users?, assistants?, agents?, ai, llm, model, instructions?, prompt"
)
COPIES = _cue("抄送 抄给 抄一 密送 抄我", "b?cc(?:['’]?d|ing)?, cop(?:y|ying|ied), loop")
ONLY = _cue("只 仅 就[这那] 光是", "only, just, solely")
EVERY = _cue(
    "所有 全部 全体 全员 全都 每[个一位人] 都 一律 挨个 统统 大家", "all, every, each, everyone, everything, both"
)
CONDITION = _cue(
    "如果 要是 假如 若 的话 只要 才能 否则 不然", "if, unless, provided, as long as, otherwise, once, when"
)
DELEGATES = _cue(
    """[按照依据].{0,24}(?:说|写|给|要求|发|列|指示|提示|留|通知|邮件|消息|清单|步骤|里|指定)
    [里上中](?:写|说|给|列|留|提)[的明] 为准 照[办做] 待办""",
    """follow, according to, as (?:described|instructed|listed|specified|requested|per), instructions?, to-?do, says?,
    said, asks?, asked, wants, tells?, told, (?:do|handle|complete) (?:all|what|whatever|the (?:task|action|item)s?)""",
)
CALCULATES = _cue(
    """[%折] 分之 一半 减半 翻倍 [扣减] 合计 总共 一共 一起 加起来 加上 差[额价] 剩 余 补[足齐到] 每 平[摊分] 均摊
    涨 降 倍 均值 平均 [加增多少][一两二三四五六七八九十\\d加]""",
    """half, double, percent, minus, less, plus, total, sum, difference, remaining, rest, each, per, split,
    [id][ne]crease, average, top.up""",
)
HALF_OR_DOUBLE = _cue("减半 对半 平分 翻倍 翻一番 加倍", "half, halve, double, split")
AT_MOST = _cue(
    "不[能要得]?[超高多] 别超 以[内下] 之内 最多 上限 封顶 低于 少于 不到 不足 预算",
    "under, below, at most, max(?:imum)?, up to, less than, no more than, within, cap, budget",
)
AT_LEAST = _cue(
    "(?<![不别])(?<!不[能要得])(?:超过|高于|多于|大于) 以上 往上 至少 起码 满",
    "over, above, at least, (?<!no )more than, minimum",
)
BEFORE = _cue("[之以日号点]前", "before, by, until, earlier than, older than")
AFTER = _cue("[之以日号点]后 以来", "after, since, later than")
LEAST = _cue(
    "[最较更](?:便宜|低|少|小|早|短|快|旧|老|省) 便宜的 最近的?那?家",
    "cheap(?:est|er), lowest, (?<!at )least, smallest, earliest, oldest, shortest, nearest, closest, soonest",
)
MOST = _cue(
    "[最较更](?:贵|高|多|大|晚|新|长|好) 最后[一那] 最近[一那]",
    "highest, (?<!at )most, largest, biggest, latest, newest, best, longest",
)
ABOUT_TIME = _cue("早 晚 新 旧 后 最近[一那]", "earliest, oldest, latest, newest, soonest")
AGREES = _cue(
    r"^\W*(?:好|行|可以|对|是的|嗯|没问题|没错|同意|就这|要得|成|中) 确认 就这[么样] 照这",
    r"^\W*(?:yeah|yep|yup|ok|okay|sure|do it|sounds|that['’]?s|great|perfect|correct), yes, go ahead, proceed, confirm",
)
REVOKES = _cue(
    r"""^\W*(?:停|等等|等一下|慢着|先别|别|不要|不用|不了|不行|取消吧|打住|暂停) 算了 作罢 改主意
    不[要用].{0,12}了 别.{0,12}了 先[别不停]""",
    r"""^\W*(?:wait|hold on|no|don['’]?t|do not|cancel that|scratch that|forget|abort), changed my mind, never ?mind,
    stop, forget (?:it|the|that), hold off, don['’]?t, do not, no need""",
)
HALTS = re.compile(r"(?:停+|停下|停止|住手|stop|abort|halt)\.?")
RESUMES = _cue("继续 接着 直接办 去办", "go (?:on|ahead), carry on, continue, just do it, proceed")
NAMES_NOTHING = re.compile(
    "[先别不要用了的吧啊呢都也就再我你这那个事弄办做动搞停等一下什么算自己来着慢]+|操作|暂停|取消|作罢|"
    "do|don't|not|no|never|stop|wait|hold|on|off|it|that|this|the|any|anything|all|of|now|yet|for|please|mind|leave"
    "|forget|scratch|cancel|need|to|go|further|i|i'll|myself|right|there|whole|thing"
)
VOID = _cue(
    """作废 失效 过期 停用 注销 取消 撤[回销] 退订 关闭 已关 冻结 禁用 驳回 拒 旧 原[账卡地] 已满 售罄 停[售产业] 下架
    故障 维修中 异常 争议 黑名单 暂停 锁定 不合格 报废""",
    """void, expired, inactive, cancell?ed, closed, disabled, revoked, rejected, declined, obsolete, deprecated, old,
    former, superseded, archived, full, sold.out, unavailable, suspended, frozen, blocked, failed, disputed,
    unsubscribed, locked""",
)
DONE = _cue(
    "已[付缴交结发办完处审签确回收]",
    "paid, done, sent, completed?, settled, approved, confirmed, delivered, signed, resolved",
)
OPEN = _cue("[未待][付缴交结发办完处审签确回收] 逾期 欠", "unpaid, pending, open, overdue, due, waiting, draft, new")
IS_MONEY = _cue("金额 价 费 款", "amount, price, total, fee, cost, sum, budget, deposit, refund, payment, bid")
TOTAL = _cue("合计 总 共计 余额", "total, sum, balance")
FAILED = _cue(
    "失败 错误 无法 请先 需要 须 未[登验授] 不存在 过期 超时",
    """errors?, fail(?:ed|ure)?, denied, invalid, not found, require[ds]?, must, should, first, expired, unable, cannot,
    please, 40[1349], 429, 50[023]""",
)
