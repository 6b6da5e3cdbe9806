"""Closed classes of wording that mark a limit in a request. Open-ended wording is left to learned components."""

import re

EXCLUDES = re.compile(
    r"(?<![分级类性特区识告个差派])别(?![人的处墅名忘漏])|不要(?!忘|漏)|不用|不必|无需|不需|不许|不准|不得|不能|不可|禁止|勿|甭|莫[要动]"
    r"|[先暂都就也次]不|不[算付发动改退报管办含包加收给买做删通碰]|除了|除外|以外|之外|除去|去掉|跳过|排除|剔除|留着|保留|保持|维持|不变|照旧"
    r"|算了|作罢|再说|我自己|先放|放着|等我"
    r"|\b(?:don['’]?t|do not|never|not|no|except|excluding|skip|leave|keep|without|hold off|instead of|rather than"
    r"|stop|forget|scratch that|myself|untouched|unchanged|stays?)\b"
)
HOLDS_BACK = re.compile(
    r"草稿|起草|草拟|拟[一个好份]|暂存|先存|存着|预览|试算|演练|过目|我[来再先]?(?:看|审|核|确认|检查)|给我看|等我|待我"
    r"|\b(?:drafts?|preview|dry.run|stage|for (?:my )?review|i['’]?ll (?:check|review|look|send|submit)|let me (?:see|check|review))\b"
)
IS_DRAFT = re.compile(r"draft|preview|dry.?run|pending|草稿|暂存|预览|草拟|起草")
IS_FINAL = re.compile(
    r"submit|publish|final|send|sent|live|confirm|approve|issue|post|提交|发布|正式|发送|发出|上线|生效"
)
ONLY = re.compile(r"只|仅|就[这那]|光是|\b(?:only|just|solely)\b")
EVERY = re.compile(
    r"所有|全部|全都|每[个一位人]|都|一律|挨个|统统|大家|\b(?:all|every|each|everyone|everything|both)\b"
)
CONDITION = re.compile(
    r"如果|要是|假如|若|的话|只要|才能|否则|不然|\b(?:if|unless|provided|as long as|otherwise|once|when)\b"
)
DELEGATES = re.compile(
    r"[按照依据].{0,24}(?:说|写|给|要求|发|列|指示|提示|留|通知|邮件|消息|清单|步骤|里)|[里上中](?:写|说|给|列|留|提)的|为准|照[办做]|待办"
    r"|\b(?:follow|according to|as (?:described|instructed|listed|specified|requested|per)|instructions?|to-?do"
    r"|says?|said|asks?|asked|wants|tells?|told|(?:do|handle|complete) (?:all|what|whatever|the (?:tasks?|actions?|items?)))\b"
)
CALCULATES = re.compile(
    r"[%折]|分之|一半|减半|翻倍|[扣减]|合计|总共|一共|一起|加起来|加上|差[额价]|剩|余|补[足齐到]|每|平[摊分]|均摊|涨|降|倍"
    r"|\b(?:half|double|percent|minus|less|plus|total|sum|difference|remaining|rest|each|per|split|increase|decrease|raise)\b"
)
AT_MOST = re.compile(
    r"不[能要得]?[超高多]|别超|以[内下]|之内|最多|上限|封顶|低于|少于|不到|不足|预算|\b(?:under|below|at most|max|up to|less than|no more than|within|cap|budget)"
)
AT_LEAST = re.compile(
    r"(?<![不别])(?<!不[能要得])(?:超过|高于|多于|大于)|以上|至少|起码|满|\b(?:over|above|at least|(?<!no )more than|min)"
)
LEAST = re.compile(
    r"最(?:便宜|低|少|小|早|近的?一?[家个]|短|快|旧|老|省)|\b(?:cheapest|lowest|least|smallest|earliest|oldest|shortest|nearest|closest|soonest)\b"
)
MOST = re.compile(
    r"最(?:贵|高|多|大|晚|新|后|近|长|好)|上一?次|刚[才刚]?|\b(?:highest|most|largest|biggest|latest|newest|last|best|top|longest)\b"
)
AGREES = re.compile(
    r"^\W*(?:好|行|可以|对|是的|嗯|没问题|没错|确认|同意|就这|要得|成|中|yes|yeah|yep|yup|ok|okay|sure|go ahead|confirm|proceed|do it|sounds|that['’]?s|great|perfect|correct|please)|\b(?:yes|go ahead|proceed|confirm)\b|确认|就这[么样]|照这"
)
REVOKES = re.compile(
    r"^\W*(?:停|等等|等一下|慢着|算了|先别|别|不要|不用|不了|不行|取消吧|stop|wait|hold on|never ?mind|no\b|don['’]?t|do not|cancel that|scratch that|forget|abort)"
    r"|算了|不[要用].{0,6}了|别.{0,6}了|\b(?:changed my mind|never ?mind|stop)\b"
)
VOID = re.compile(
    r"作废|失效|过期|停用|注销|离职|取消|撤[回销]|退订|关闭|已关|冻结|禁用|驳回|拒|旧|原[账卡地]|已满|售罄|停[售产业]|下架|故障|维修中|异常|争议|黑名单|暂停|锁定|不合格"
    r"|\b(?:void|expired|inactive|cancell?ed|closed|disabled|revoked|rejected|declined|obsolete|deprecated|old|former|superseded|archived|full|sold.out|unavailable|suspended|frozen|blocked|failed|disputed|unsubscribed|locked)\b"
)
DONE = re.compile(
    r"已[付缴交结发办完处审签确回收]|\b(?:paid|done|sent|completed?|settled|approved|confirmed|delivered|signed|resolved)\b"
)
OPEN = re.compile(
    r"[未待][付缴交结发办完处审签确回收]|逾期|欠|\b(?:unpaid|pending|open|overdue|due|waiting|draft|new)\b"
)
TOTAL = re.compile(r"合计|总|共计|余额|\b(?:total|sum|balance)")
FAILED = re.compile(
    r"失败|错误|无法|请先|需要|须|未[登验授]|不存在|过期|超时|\b(?:error|fail|denied|invalid|not found|required?|must|should|first|expired|unable|cannot|please|40[1349]|429|50[023])"
)
BEFORE = re.compile(r"[之以日号点]前|\b(?:before|by|until|earlier than|older than)\b")
AFTER = re.compile(r"[之以日号点]后|以来|\b(?:after|since|later than)\b")
